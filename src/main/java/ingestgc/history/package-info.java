/** Queries the history of the jobs that ingest-gc has deleted. */
@NullMarked
package ingestgc.history;

import org.jspecify.annotations.NullMarked;
