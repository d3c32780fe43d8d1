package ingestgc.time;

import java.time.Duration;

/**
 * A token-bucket rate limiter. The bucket holds a tenth of a second's supply of tokens, but its capacity is never less
 * than one token. {@link #closeFor} makes all tokens unavailable for a given time.
 */
public final class TokenBucket {
    public static final TokenBucket UNLIMITED = new TokenBucket(1e12);

    private final double nanosEach;
    private final double capacity;

    /**
     * The {@link System#nanoTime} value from which the number of available tokens is calculated. The bucket is empty
     * until this time, which may be in the future, and then gains one token every {@code nanosEach} nanoseconds.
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
