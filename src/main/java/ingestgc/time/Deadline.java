package ingestgc.time;

import java.time.Duration;

/**
 * A time limit, measured on the monotonic clock. The deadline expires immediately if its {@link Cancellation} is
 * cancelled.
 */
public final class Deadline {
    private final long end;
    private final Cancellation cancellation;

    public Deadline(Duration budget, Cancellation cancellation) {
        this.end = cancellation.nanoTime() + budget.toNanos();
        this.cancellation = cancellation;
    }

    public static Deadline never(Cancellation cancellation) {
        return new Deadline(Durations.MAX, cancellation);
    }

    public Deadline untilCancelled() {
        return never(cancellation);
    }

    public Duration remaining() {
        return isCancelled() ? Duration.ZERO : Duration.ofNanos(Math.max(0, end - cancellation.nanoTime()));
    }

    public boolean isOver() {
        return remaining().isZero();
    }

    public boolean isCancelled() {
        return cancellation.isCancelled();
    }

    /** Returns a deadline that expires after {@code budget} or when this deadline expires, whichever is sooner. */
    public Deadline within(Duration budget) {
        return new Deadline(Durations.min(budget, remaining()), cancellation);
    }

    /** Returns a deadline that expires after the given fraction of the remaining time. */
    public Deadline share(double fraction) {
        return within(Durations.times(remaining(), fraction));
    }

    /**
     * Returns a deadline that expires after half of the remaining time. A task uses it to leave the other half for
     * later tasks.
     */
    public Deadline half() {
        return share(0.5);
    }

    /**
     * Sleeps for {@code duration} or until this deadline expires, whichever is sooner. Returns false if the deadline
     * has expired.
     */
    public boolean sleep(Duration duration) {
        return cancellation.sleep(Durations.min(duration, remaining())) && !isOver();
    }
}
