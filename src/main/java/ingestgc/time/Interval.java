package ingestgc.time;

import java.time.Duration;

/**
 * A timer that a loop polls to decide when to run a periodic task. The task is due immediately after the timer is
 * created, and then once per interval.
 */
public final class Interval {
    private final Duration length;
    private final Deadline clock;
    private Deadline next;

    public Interval(Duration length, Deadline clock) {
        this.length = length;
        this.clock = clock.untilCancelled();
        this.next = clock.within(Duration.ZERO);
    }

    /**
     * Returns whether it is time to run the periodic task, and if so starts the next interval. Always returns false
     * once the deadline that was passed to the constructor has been cancelled.
     */
    public boolean isDue() {
        boolean due = next.isOver() && !clock.isCancelled();
        if (due) {
            next = clock.within(length);
        }
        return due;
    }

    /**
     * Restarts the interval from now. Calling this after the task has run prevents a slow task from being due again
     * immediately.
     */
    public void restart() {
        next = clock.within(length);
    }
}
