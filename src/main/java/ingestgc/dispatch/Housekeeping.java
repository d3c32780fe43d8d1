package ingestgc.dispatch;

import static ingestgc.host.HostTables.ORGANIZATION;
import static ingestgc.host.HostTables.WEBHOOK;

import ingestgc.db.AdaptiveSteps;
import ingestgc.db.Database;
import ingestgc.hold.Pause;
import ingestgc.outbox.DeliveryState;
import ingestgc.outbox.Outbox;
import ingestgc.outbox.UnusableEndpoints;
import ingestgc.outbox.WebhookSettings;
import ingestgc.safety.SafetyChecks;
import ingestgc.schema.DatabaseIdentity;
import ingestgc.schema.SchemaState;
import ingestgc.time.Deadline;
import ingestgc.time.Interval;
import java.time.Duration;

/** The periodic safety checks and outbox maintenance that a {@link DispatchLoop} performs while it sends webhooks. */
final class Housekeeping {
    private static final Duration INTERVAL = Duration.ofSeconds(10);

    private final Database db;
    private final WebhookSettings settings;
    private final UnusableEndpoints unusable;
    private final DeliveryLog log;
    private final Deadline deadline;
    private final Interval interval;

    Housekeeping(
            Database db, WebhookSettings settings, UnusableEndpoints unusable, DeliveryLog log, Deadline deadline) {
        this.db = db;
        this.settings = settings;
        this.unusable = unusable;
        this.log = log;
        this.deadline = deadline;
        this.interval = new Interval(INTERVAL, deadline);
    }

    /**
     * Checks that sending webhooks is still allowed, and performs maintenance on the outbox. Does nothing if less than
     * {@link #INTERVAL} has passed since the last time.
     */
    void runIfDue() {
        if (interval.isDue()) {
            Pause.runOrYield(this::run);
            interval.restart();
        }
    }

    private void run() {
        // While this process is running, the schema can be upgraded, the database can be replaced by a copy that must
        // not send webhooks, or Agentset's rows can become hidden from this database role.
        SchemaState.read(db);
        DatabaseIdentity.requireReal(db);
        SafetyChecks.requireVisible(Pause.yielding(db), ORGANIZATION, WEBHOOK);
        // Requeue the cancelled deliveries of restored endpoints even while ingest-gc is paused. This is possible only
        // for a limited time after the cancellation, and the pause may last longer.
        unusable.revive();
        if (!Pause.isOn(db)) {
            AdaptiveSteps.withMaxRows(5_000)
                    .drain(
                            deadline,
                            limit -> Outbox.resetWaitsFromWrongClock(settings, limit)
                                    .run(db));
            unusable.review(DeliveryState.PARKED);
        }
        log.flush();
    }

    /**
     * Checks whether the endpoints with pending deliveries can still receive webhooks. A deleted endpoint's deliveries
     * are cancelled. The deliveries of a disabled or persistently failing endpoint are set aside for an operator.
     *
     * <p>Without this check, an unusable endpoint would go unnoticed until its next delivery became due. The check is
     * skipped while ingest-gc is paused.
     */
    void reviewPendingEndpoints() {
        if (!Pause.isOn(db)) {
            Pause.runOrYield(() -> unusable.review(DeliveryState.PENDING));
        }
    }
}
