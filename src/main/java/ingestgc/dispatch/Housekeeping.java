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

/** The checks and repairs that a {@link DispatchLoop} makes from time to time, beside sending. */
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

    /** Checks that sending is still allowed, and tidies the outbox, unless that was done recently. */
    void runIfDue() {
        if (interval.isDue()) {
            Pause.runOrYield(this::run);
            interval.restart();
        }
    }

    private void run() {
        // The database can be upgraded, be swapped for a clone, or have its rows hidden, under a process that stays up.
        SchemaState.read(db);
        DatabaseIdentity.requireReal(db);
        SafetyChecks.requireVisible(Pause.yielding(db), ORGANIZATION, WEBHOOK);
        // This continues during a pause, which may outlast the time in which a deleted endpoint can be revived.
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
     * Cancels or parks the pending deliveries of endpoints that were deleted or disabled. An endpoint with nothing due
     * never gets a turn, so nothing else would notice.
     */
    void reviewPendingEndpoints() {
        if (!Pause.isOn(db)) {
            Pause.runOrYield(() -> unusable.review(DeliveryState.PENDING));
        }
    }
}
