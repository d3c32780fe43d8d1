package ingestgc.sweep;

import ingestgc.db.Retention;
import java.time.Duration;

/**
 * What a run records of the jobs that it deletes.
 *
 * @param undoWindow zero for no copies
 */
public record Bookkeeping(Retention history, Duration undoWindow, boolean externalIds, boolean webhooks) {
    public boolean undo() {
        return !undoWindow.isZero();
    }
}
