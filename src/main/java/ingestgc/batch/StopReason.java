package ingestgc.batch;

import ingestgc.db.Labelled;
import ingestgc.time.Deadline;

/** Why a run ended. */
public enum StopReason implements Labelled {
    COMPLETE,
    MAX_JOBS,
    MAX_DURATION,
    BUSY,
    PAUSED,
    SETTINGS_CHANGED,
    INTERRUPTED,
    ERROR;

    /** For a deadline that is over. */
    public static StopReason at(Deadline deadline) {
        return deadline.isCancelled() ? INTERRUPTED : MAX_DURATION;
    }
}
