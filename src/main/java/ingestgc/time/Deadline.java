package ingestgc.time;

import java.time.Duration;

/** A time budget on the monotonic clock. Cancellation ends it at once. */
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

    /** This deadline, or an earlier one if the budget is shorter. */
    public Deadline within(Duration budget) {
        return new Deadline(Durations.min(budget, remaining()), cancellation);
    }

    /** The deadline for this fraction of the remaining time. */
    public Deadline share(double fraction) {
        return within(Durations.times(remaining(), fraction));
    }

    /** For a task that must leave as much time for the tasks after it as it takes itself. */
    public Deadline half() {
        return share(0.5);
    }

    /** Sleeps for the duration, but not past the deadline; false if it is now over. */
    public boolean sleep(Duration duration) {
        return cancellation.sleep(Durations.min(duration, remaining())) && !isOver();
    }
}
