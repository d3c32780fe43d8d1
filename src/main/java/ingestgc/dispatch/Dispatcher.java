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
 * Sends the outbox. An endpoint that has room and something due is sent it, without waiting for any other request. Each
 * answer is stored when it arrives, and the endpoint then goes to the back of the queue for the room that this frees.
 * One thread talks to the database, and serves whatever is ready at the same moment in one transaction. No transaction
 * is open during a request.
 */
public final class Dispatcher implements AutoCloseable {
    /** How long the requests that are out may go on after a signal. */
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

    /** From now on it sends only these customers' webhooks. */
    public void limitTo(Scope resolved) {
        scope = resolved;
    }

    public WebhookSettings settings() {
        return settings;
    }

    /**
     * Sends until nothing is due within {@code webhook-linger}, the deadline is over, or the stored settings have
     * changed. Unless {@code webhook-linger} is zero, it also waits for a receiver's rate limit.
     */
    public void deliver(Database db, Deadline deadline, Condition settingsAreCurrent) {
        // The last requests need time to be answered and settled.
        Duration reserve = Durations.min(SHUTDOWN_WAIT, deadline.remaining().dividedBy(4));
        dispatch(
                db,
                settingsAreCurrent,
                deadline.within(deadline.remaining().minus(reserve)),
                reserve,
                DispatchLoop::runUntilIdle);
    }

    /** Sends whatever falls due, until it is cancelled or the condition is false. No delivery is claimed after that. */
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
