package ingestgc.time;

import java.time.Duration;

/**
 * Chooses how many items a long task processes in each batch, so that a batch takes about a target time. It is used for
 * deleting jobs, scanning tables, maintenance and updating the queue of webhooks.
 *
 * <p>After a slow batch, the batch size drops immediately to the number of items that could have been processed in the
 * target time. After a fast batch, the size grows gradually towards that number.
 */
public final class AdaptiveBatchSize {
    /**
     * The maximum factor by which the batch size grows from one batch to the next. Growth is limited because a single
     * fast batch may not be typical.
     */
    private static final double MAX_GROWTH = 4;

    /**
     * The factor by which a very small batch size recovers. A timeout can reduce the size below {@code floor}, its
     * normal lower limit. Each successful batch then multiplies the size by at least this factor, until the size
     * reaches {@code floor}.
     */
    private static final double MIN_GROWTH_BELOW_FLOOR = 1.25;

    /**
     * The number by which the batch size is divided after a batch times out. The divisor is fixed because the batch did
     * not finish, so there is no measured speed from which to calculate a better size.
     */
    private static final int DIVISOR_AFTER_TIMEOUT = 8;

    private final Duration target;
    private final int floor;
    private int ceiling;
    private int size;

    /**
     * Creates an adaptive batch size.
     *
     * @param floor the smallest size to which a slow batch can reduce the batch size. Smaller batches would save little
     *     time, because each has the same network latency. Only a timeout reduces the size further.
     * @param first the initial batch size
     * @param ceiling the maximum batch size
     * @param target the time that one batch should take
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
        // A batch that finished within the target time never reduces the batch size, even if it had only a few items.
        double next = fitting < items ? fitting : Math.max(size, Math.min(fitting, MAX_GROWTH * size));
        size = (int) Math.min(ceiling, Math.max(next, Math.min(floor, MIN_GROWTH_BELOW_FLOOR * size + 1)));
    }

    /**
     * Reduces the batch size after a batch of {@code items} items has timed out. Returns whether a smaller batch can be
     * tried, which is true if the batch had more than one item.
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
