package ingestgc.time;

import java.time.Duration;

/**
 * Chooses how many items each step of a long task processes, so that a step takes about a target time. It is used for
 * batches of jobs, scans, maintenance and work on the webhook outbox.
 *
 * <p>After a slow step, the size drops immediately to the number of items that would have met the target. After a fast
 * step, the size grows gradually towards that number.
 */
public final class AdaptiveBatchSize {
    /**
     * The maximum factor by which the size grows after one step. Growth is limited because a single fast step may not
     * be typical.
     */
    private static final double MAX_GROWTH = 4;

    /**
     * The minimum factor by which a successful step increases the size while the size is below {@code floor}. Only a
     * timeout can reduce the size that far.
     */
    private static final double MIN_GROWTH_BELOW_FLOOR = 1.25;

    /**
     * The number by which the size is divided after a timeout. The divisor is fixed because a timeout does not show how
     * many items would have met the target.
     */
    private static final int DIVISOR_AFTER_TIMEOUT = 8;

    private final Duration target;
    private final int floor;
    private int ceiling;
    private int size;

    /**
     * Creates a batch size that starts at {@code first} and never exceeds {@code ceiling}. A slow step does not reduce
     * the size below {@code floor}, because part of a step's time is network latency, which does not depend on the
     * size. Only a timeout reduces the size further.
     */
    public AdaptiveBatchSize(int floor, int first, int ceiling, Duration target) {
        this.target = target;
        this.floor = floor;
        this.ceiling = ceiling;
        this.size = Math.min(first, ceiling);
    }

    public synchronized int size() {
        return size;
    }

    public synchronized void recordStep(int items, Duration time) {
        double fitting = items * (double) target.toNanos() / Math.max(1, time.toNanos());
        // A step that met the target never reduces the size, even if it processed only a few items.
        double next = fitting < items ? fitting : Math.max(size, Math.min(fitting, MAX_GROWTH * size));
        size = (int) Math.min(ceiling, Math.max(next, Math.min(floor, MIN_GROWTH_BELOW_FLOOR * size + 1)));
    }

    /**
     * Reduces the size after a step of {@code items} items has timed out. Returns false if that step had at most one
     * item, and so cannot be retried with fewer.
     */
    public synchronized boolean timedOut(int items) {
        size = Math.max(1, Math.min(size, items / DIVISOR_AFTER_TIMEOUT));
        return items > 1;
    }

    public synchronized void limitTo(int maximum) {
        ceiling = Math.min(ceiling, maximum);
        size = Math.min(size, ceiling);
    }
}
