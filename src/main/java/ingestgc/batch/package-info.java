/**
 * Runs the transactions that delete or restore jobs in batches. An organization whose rows are locked or whose batches
 * fail is retried after the others.
 */
@NullMarked
package ingestgc.batch;

import org.jspecify.annotations.NullMarked;
