/** Provides the lease, a lock stored in the database that allows only one run to collect jobs at a time. */
@NullMarked
package ingestgc.lease;

import org.jspecify.annotations.NullMarked;
