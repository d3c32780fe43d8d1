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
 * <p>Each endpoint may have a limited number of requests in flight, and endpoints take turns to start requests. A due
 * delivery is sent as soon as the limits allow, without waiting for other requests to end. Each response is stored when
 * it arrives, and its endpoint then gets another turn. A single thread accesses the database, and combines work that is
 * ready at the same time into one transaction. No transaction is held open while waiting for a response.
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

    /**
     * Limits this dispatcher to the webhooks of the given organizations and namespaces, from the next call to
     * {@link #deliver} or {@link #serve}.
     */
    public void limitTo(Scope resolved) {
        scope = resolved;
    }

    public WebhookSettings settings() {
        return settings;
    }

    /**
     * Sends the webhooks that are due, and then returns. If another webhook will be due soon, this method waits and
     * sends that webhook too. The {@code webhook-linger} setting limits the wait. A rate-limited endpoint can extend
     * the wait, but a setting of zero always means no wait. Sending stops early if the deadline passes.
     *
     * @param settingsAreCurrent an SQL condition that is true while the settings stored in the database are unchanged.
     *     Sending stops when it becomes false.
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
     * becomes false. No further delivery is taken from the outbox after that point.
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
