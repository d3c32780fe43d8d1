package ingestgc.sweep;

import ingestgc.batch.StopReason;
import ingestgc.db.Database;
import ingestgc.db.Sql;
import ingestgc.hold.Pause;
import java.util.Optional;
import org.jooq.Condition;

/**
 * Detects that a run must stop because an operator has paused ingest-gc or changed the stored settings. A run uses this
 * class while scanning or waiting. Batches of deletions do not need this class, because each batch checks for itself
 * inside its transaction. This class is thread-safe.
 */
final class StopCheck {
    private final Database db;
    private final Sql query;
    private Optional<StopReason> reason = Optional.empty();

    StopCheck(Database db, Condition settingsAreCurrent) {
        this.db = db;
        this.query = Sql.of("select case when {isPaused} then {paused} when not {areCurrent} then {changed} end")
                .with("isPaused", Pause.IS_ON)
                .with("paused", StopReason.PAUSED)
                .with("areCurrent", settingsAreCurrent)
                .with("changed", StopReason.SETTINGS_CHANGED);
    }

    /**
     * Queries the database and returns whether the run must stop because an operator has paused ingest-gc or changed
     * the stored settings. Once this method has returned true, it always returns true.
     */
    synchronized boolean mustStop() {
        reason = reason.or(() -> query.first(db, StopReason.class));
        return reason.isPresent();
    }

    /**
     * Returns the reason for stopping the run that an earlier call to {@link #mustStop} found, if any. Does not query
     * the database.
     */
    synchronized Optional<StopReason> reason() {
        return reason;
    }
}
