package ingestgc.time;

import java.time.Duration;

/**
 * A token-bucket rate limiter. The bucket holds a tenth of a second's worth of tokens, and at least one token. It can
 * also be closed temporarily with {@link #closeFor}.
 */
public final class TokenBucket {
    public static final TokenBucket UNLIMITED = new TokenBucket(1e12);

    private final double nanosEach;
    private final double capacity;

    /**
     * The time at which the bucket was or will be empty, as a value of {@link System#nanoTime}. The bucket gains one
     * token every {@code nanosEach} nanoseconds after that time.
     */
    private long emptyAt;

    public TokenBucket(double perSecond) {
        nanosEach = 1e9 / perSecond;
        capacity = Math.max(1, perSecond / 10);
        emptyAt = fullSince();
    }

    public int capacity() {
        return (int) capacity;
    }

    public synchronized int available() {
        return (int) Math.max(0, Math.min(capacity, (System.nanoTime() - emptyAt) / nanosEach));
    }

    public synchronized void take(int tokens) {
        emptyAt = Math.max(emptyAt, fullSince()) + nanosFor(tokens);
    }

    public synchronized void giveBack(int tokens) {
        emptyAt -= nanosFor(tokens);
    }

    public synchronized void closeFor(Duration wait) {
        emptyAt = Math.max(emptyAt, System.nanoTime() + wait.toNanos() - nanosFor(1));
    }

    public synchronized Duration timeUntilAvailable(int tokens) {
        return Duration.ofNanos(Math.max(0, emptyAt + nanosFor(tokens) - System.nanoTime()));
    }

    private long nanosFor(int tokens) {
        return (long) (tokens * nanosEach);
    }

    private long fullSince() {
        return System.nanoTime() - (long) Math.ceil(capacity * nanosEach);
    }
}
