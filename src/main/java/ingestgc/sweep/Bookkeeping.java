package ingestgc.sweep;

import ingestgc.db.Retention;
import java.time.Duration;

/**
 * The options that determine what a run records about each job that it deletes.
 *
 * @param history how long the record of a deletion is kept
 * @param undoWindow how long a deleted job can be restored, or zero to keep no undo copies
 * @param externalIds whether each job's external id is recorded
 * @param webhooks whether webhook deliveries are queued
 */
public record Bookkeeping(Retention history, Duration undoWindow, boolean externalIds, boolean webhooks) {
    public boolean undo() {
        return !undoWindow.isZero();
    }
}
