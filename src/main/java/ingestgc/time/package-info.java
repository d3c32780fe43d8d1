/** Provides utilities for time: durations, deadlines, cancellation, backoff, rate limits and adaptive batch sizes. */
@NullMarked
package ingestgc.time;

import org.jspecify.annotations.NullMarked;
