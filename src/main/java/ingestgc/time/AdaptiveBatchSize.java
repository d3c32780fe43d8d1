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
    private static final double MAX_GROWTH = 4;

    /** Only a timeout takes the size below the floor. From there, each step that succeeds grows it by this factor. */
    private static final double MIN_GROWTH_BELOW_FLOOR = 1.25;

    /** A timeout does not say how much would have fitted, so the size is divided by this. */
    private static final int DIVISOR_AFTER_TIMEOUT = 8;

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
        // A step that was quick never shrinks the size, even if it had only a few items.
        double next = fitting < items ? fitting : Math.max(size, Math.min(fitting, MAX_GROWTH * size));
        size = (int) Math.min(ceiling, Math.max(next, Math.min(floor, MIN_GROWTH_BELOW_FLOOR * size + 1)));
    }

    /** False if the step cannot be made smaller. */
    public synchronized boolean timedOut(int items) {
        size = Math.max(1, Math.min(size, items / DIVISOR_AFTER_TIMEOUT));
        return items > 1;
    }

    public synchronized void limitTo(int maximum) {
        ceiling = Math.min(ceiling, maximum);
        size = Math.min(size, ceiling);
    }
}
