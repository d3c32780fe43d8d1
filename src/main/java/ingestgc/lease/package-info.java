/** Provides the lease, a lock stored in the database that allows only one ingest-gc run to delete jobs at a time. */
@NullMarked
package ingestgc.lease;

import org.jspecify.annotations.NullMarked;
