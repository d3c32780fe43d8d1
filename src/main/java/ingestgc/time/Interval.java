package ingestgc.time;

import java.time.Duration;

/** Says when something that is done at intervals is due. It is due at once. */
public final class Interval {
    private final Duration length;
    private final Deadline clock;
    private Deadline next;

    public Interval(Duration length, Deadline clock) {
        this.length = length;
        this.clock = clock.untilCancelled();
        this.next = clock.within(Duration.ZERO);
    }

    /** If it is due, the next interval starts now. */
    public boolean isDue() {
        boolean due = next.isOver() && !clock.isCancelled();
        if (due) {
            next = clock.within(length);
        }
        return due;
    }

    /** Starts the interval again, so that work which outlasts it is not due again at once. */
    public void restart() {
        next = clock.within(length);
    }
}
