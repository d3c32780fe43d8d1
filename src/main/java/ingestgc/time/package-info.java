/** Deadlines, backoff, adaptive batch sizes and cancellation. */
@NullMarked
package ingestgc.time;

import org.jspecify.annotations.NullMarked;
