package ingestgc.batch;

import ingestgc.db.Labelled;
import ingestgc.time.Deadline;

/** The reason why a run ended. */
public enum StopReason implements Labelled {
    COMPLETE,
    MAX_JOBS,
    MAX_DURATION,
    BUSY,
    PAUSED,
    SETTINGS_CHANGED,
    INTERRUPTED,
    ERROR;

    /**
     * Returns the reason to report when a run stops because of {@code deadline}: {@link #INTERRUPTED} if the deadline
     * was cancelled, and otherwise {@link #MAX_DURATION}.
     */
    public static StopReason at(Deadline deadline) {
        return deadline.isCancelled() ? INTERRUPTED : MAX_DURATION;
    }
}
