package ingestgc.dispatch;

import ingestgc.db.Database;
import ingestgc.hold.Pause;
import ingestgc.outbox.DueEndpoints;
import ingestgc.outbox.WebhookSettings;
import ingestgc.rule.Scope;
import ingestgc.time.Deadline;
import ingestgc.time.Durations;
import java.time.Duration;
import java.util.function.Consumer;
import org.jooq.Condition;

/**
 * Sends the webhooks that are queued in the outbox.
 *
 * <p>A due delivery is sent as soon as its endpoint has capacity, without waiting for any other request. Each response
 * is stored when it arrives, and its endpoint then rejoins the back of the queue to use the freed capacity. A single
 * thread accesses the database, and combines work that is ready at the same time into one transaction. No transaction
 * is held open while waiting for a response.
 */
public final class Dispatcher implements AutoCloseable {
    /** The time that requests in flight are given to finish after a shutdown signal. */
    private static final Duration SHUTDOWN_WAIT = Duration.ofSeconds(2);

    private final WebhookSettings settings;
    private final Requests requests;
    private final DeliveryLog log;
    private Scope scope = Scope.ALL;

    public Dispatcher(WebhookSettings settings, DeliveryLog log) {
        this.log = log;
        this.settings = settings;
        this.requests = new Requests(settings);
    }

    /** Restricts later sending to the webhooks of the customers in the given scope. */
    public void limitTo(Scope resolved) {
        scope = resolved;
    }

    public WebhookSettings settings() {
        return settings;
    }

    /**
     * Sends webhooks until no delivery is due within {@code webhook-linger}, the deadline passes, or the stored
     * settings change. Unless {@code webhook-linger} is zero, this method also waits for endpoints that are
     * rate-limited.
     */
    public void deliver(Database db, Deadline deadline, Condition settingsAreCurrent) {
        // Stop early enough to receive and store the responses to the last requests.
        Duration reserve = Durations.min(SHUTDOWN_WAIT, deadline.remaining().dividedBy(4));
        dispatch(
                db,
                settingsAreCurrent,
                deadline.within(deadline.remaining().minus(reserve)),
                reserve,
                DispatchLoop::runUntilIdle);
    }

    /**
     * Sends webhooks as they become due, until {@code untilCancelled} is cancelled or {@code settingsAreCurrent}
     * becomes false. No delivery is claimed after that point.
     */
    public void serve(Database db, Deadline untilCancelled, Condition settingsAreCurrent) {
        dispatch(db, settingsAreCurrent, untilCancelled, SHUTDOWN_WAIT, DispatchLoop::runContinuously);
    }

    private void dispatch(
            Database db,
            Condition settingsAreCurrent,
            Deadline deadline,
            Duration reserve,
            Consumer<DispatchLoop> run) {
        if (!settings.enabled()) {
            return;
        }
        DueEndpoints due = new DueEndpoints(Pause.yielding(db), scope, settingsAreCurrent);
        DispatchLoop loop = new DispatchLoop(db, due, requests, log, deadline);
        try {
            run.accept(loop);
            requests.finishWithin(deadline.isCancelled() ? SHUTDOWN_WAIT : reserve);
            loop.storeResponses();
        } finally {
            log.flush();
        }
    }

    @Override
    public void close() {
        requests.close();
    }
}
