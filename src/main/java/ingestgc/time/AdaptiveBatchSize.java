package ingestgc.time;

import java.time.Duration;

/**
 * How many items the next step of a long task takes on, so that each step lasts about as long as its target. It sizes
 * the batches, the windows of a scan, and the steps of maintenance and of the outbox.
 *
 * <p>After a slow step it shrinks at once to what would have fitted. After a quick one it grows towards that.
 */
public final class AdaptiveBatchSize {
    /** One quick step may have been luck, so the size grows by at most this factor. */
    private static final double MOST_GROWTH = 4;

    /** Below the floor, where only a timeout takes it, every step that succeeds grows it by at least this factor. */
    private static final double LEAST_RECOVERY = 1.25;

    /** A timeout does not say how much would have fitted, so the size is divided by this. */
    private static final int AFTER_TIMEOUT = 8;

    private final Duration target;
    private final int floor;
    private int ceiling;
    private int size;

    /** Part of a step's time is the network's, which no size would shorten, so only a timeout goes below the floor. */
    public AdaptiveBatchSize(int floor, int first, int ceiling, Duration target) {
        this.target = target;
        this.floor = floor;
        this.ceiling = ceiling;
        this.size = Math.min(first, ceiling);
    }

    public synchronized int size() {
        return size;
    }

    public synchronized void took(int items, Duration time) {
        double fitting = items * (double) target.toNanos() / Math.max(1, time.toNanos());
        // A small step that was quick says nothing against a larger one.
        double next = fitting < items ? fitting : Math.max(size, Math.min(fitting, MOST_GROWTH * size));
        size = (int) Math.min(ceiling, Math.max(next, Math.min(floor, LEAST_RECOVERY * size + 1)));
    }

    /** False if the step cannot be made smaller. */
    public synchronized boolean timedOut(int items) {
        size = Math.max(1, Math.min(size, items / AFTER_TIMEOUT));
        return items > 1;
    }

    public synchronized void keepWithin(int most) {
        ceiling = Math.min(ceiling, most);
        size = Math.min(size, ceiling);
    }
}
