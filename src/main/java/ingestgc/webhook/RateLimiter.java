package ingestgc.webhook;

import java.time.Duration;

/** A token bucket that holds a tenth of a second's worth of requests, and that a failure can close for a while. */
final class RateLimiter {
    static final RateLimiter NONE = new RateLimiter(1e12);

    private final double nanosEach;
    private final double burst;

    /** The bucket gains a token for each interval that passes after this time. */
    private long emptyAt;

    RateLimiter(double perSecond) {
        nanosEach = 1e9 / perSecond;
        burst = Math.max(1, perSecond / 10);
        emptyAt = fullSince();
    }

    synchronized int available() {
        return (int) Math.max(0, Math.min(burst, (System.nanoTime() - emptyAt) / nanosEach));
    }

    synchronized void take(int requests) {
        emptyAt = Math.max(emptyAt, fullSince()) + (long) (requests * nanosEach);
    }

    synchronized void closeFor(Duration wait) {
        emptyAt = Math.max(emptyAt, System.nanoTime() + wait.toNanos() - (long) nanosEach);
    }

    /** The time until a request is available. */
    synchronized Duration delay() {
        return Duration.ofNanos(Math.max(0, emptyAt + (long) nanosEach - System.nanoTime()));
    }

    private long fullSince() {
        return System.nanoTime() - (long) Math.ceil(burst * nanosEach);
    }
}
