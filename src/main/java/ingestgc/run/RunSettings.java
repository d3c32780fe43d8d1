package ingestgc.run;

import ingestgc.db.Database;
import ingestgc.db.Pool;
import ingestgc.db.Recovery;
import ingestgc.db.Retention;
import ingestgc.outbox.WebhookSettings;
import ingestgc.sweep.SweepSettings;
import ingestgc.time.Deadline;
import java.time.Duration;

/** Everything that a run needs to be told. */
public record RunSettings(
        Duration maxDuration,
        Duration recoveryBudget,
        Retention history,
        SweepSettings sweep,
        WebhookSettings webhooks,
        RunOrigin origin) {
    /** The database with a fresh recovery budget. */
    public Database database(Pool pool, Deadline deadline) {
        return new Database(pool, new Recovery(recoveryBudget, deadline));
    }

    public RunSettings withRecoveryBudget(Duration budget) {
        return new RunSettings(maxDuration, budget, history, sweep, webhooks, origin);
    }
}
