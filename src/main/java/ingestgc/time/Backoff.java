package ingestgc.time;

import java.time.Duration;
import java.util.concurrent.ThreadLocalRandom;

/**
 * An exponential backoff policy. The delay starts at {@code first} and is multiplied by {@code factor} after each
 * further failure, up to {@code cap}.
 */
public record Backoff(Duration first, int factor, Duration cap) {
    /**
     * The maximum factor by which random jitter lengthens a delay. Jitter never shortens a delay, so a retry never
     * happens early.
     */
    private static final double JITTER = 1.2;

    /**
     * Returns the delay before the next attempt, including random jitter. The argument is the number of failures so
     * far, starting at 1.
     */
    public Duration after(int failures) {
        return step(failures, ThreadLocalRandom.current().nextDouble(1, JITTER));
    }

    /** Returns the longest delay that {@link #after} can return for this number of failures. */
    public Duration longestAfter(int failures) {
        return step(failures, JITTER);
    }

    /**
     * Returns the total time spent waiting between attempts if an operation is tried {@code attempts} times. Random
     * jitter is not included.
     */
    public Duration span(int attempts) {
        Duration span = Duration.ZERO;
        for (int failures = 1; failures < attempts; failures++) {
            span = span.plus(step(failures, 1));
        }
        return span;
    }

    private Duration step(int failures, double stretch) {
        return Durations.min(cap, Durations.times(first, Math.pow(factor, failures - 1) * stretch));
    }
}
