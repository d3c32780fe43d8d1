package ingestgc.sweep;

import ingestgc.batch.StopReason;
import ingestgc.db.Database;
import ingestgc.db.Sql;
import ingestgc.hold.Pause;
import java.util.Optional;
import org.jooq.Condition;

/**
 * Detects a pause or a change of the stored settings while a run is scanning or waiting. A batch does not need this
 * class, because it makes the same check inside its own transaction. Threads may share an instance.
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
     * Queries the database and returns whether the run must stop because of a pause or a change to the stored settings.
     * Once this method has returned true, it always returns true.
     */
    synchronized boolean mustStop() {
        reason = reason.or(() -> query.first(db, StopReason.class));
        return reason.isPresent();
    }

    /** Returns the reason that {@link #mustStop} has found, if any, without asking the database. */
    synchronized Optional<StopReason> reason() {
        return reason;
    }
}
