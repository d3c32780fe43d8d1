package ingestgc.webhook;

import ingestgc.db.Database;
import ingestgc.db.Limits;
import ingestgc.time.Deadline;
import ingestgc.time.Durations;
import ingestgc.webhook.Endpoints.Endpoint;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Claim, commit, send, settle. One thread talks to the database, and each turn settles whatever ended during the last,
 * so batches grow with the load. No transaction is open during a send.
 */
public final class Dispatcher implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Dispatcher.class);
    private static final Duration POLL = Duration.ofMillis(500);
    /** How long sends in flight may go on after a signal. */
    private static final Duration GRACE = Duration.ofSeconds(2);

    private static final Duration PARKED_CHECK = Duration.ofSeconds(2);

    private final WebhookSettings settings;
    private final InFlight inFlight;
    /** Outlives a failed call, so that an outage does not lose a success. */
    private final List<Attempt> unsettled = new ArrayList<>();

    private volatile Sent sent = Sent.NOTHING;

    public Dispatcher(WebhookSettings settings) {
        this.settings = settings;
        this.inFlight = new InFlight(settings);
    }

    public Sent sent() {
        return sent;
    }

    /** Sends until nothing is due within {@code linger}, or the deadline is over. */
    public void deliver(Database db, Deadline deadline, Duration linger) {
        // The last claims need time to be sent and settled.
        Duration grace = Durations.min(GRACE, deadline.remaining().dividedBy(4));
        Deadline claiming = deadline.within(deadline.remaining().minus(grace));
        Deadline parkedCheck = claiming.within(Duration.ZERO);
        while (!claiming.isOver()) {
            settle(db);
            List<Endpoint> waiting = Endpoints.with(db, DeliveryState.PENDING);
            boolean moved = retire(db, waiting);
            moved |= send(db, waiting);
            Duration stay = Durations.min(linger, claiming.remaining());
            boolean idle = !moved
                    && inFlight.claims().isEmpty()
                    && !linger.equals(Durations.LONGEST)
                    && waiting.stream().noneMatch(endpoint -> endpoint.isDueWithin(stay));
            if (idle || parkedCheck.isOver()) {
                moved |= cancelParked(db);
                parkedCheck = claiming.within(moved ? Duration.ZERO : PARKED_CHECK);
            }
            if (idle && !moved) {
                return;
            }
            Duration wait = moved ? Duration.ZERO : Durations.min(untilNext(waiting), claiming.remaining());
            unsettled.addAll(inFlight.await(wait));
        }
        unsettled.addAll(inFlight.finishWithin(deadline.isCancelled() ? GRACE : grace));
        settle(db);
    }

    /** Sends whatever falls due, until cancelled. */
    public void serve(Database db, Deadline never) {
        deliver(db, never, Durations.LONGEST);
    }

    /** Starts what is due. True if it parked something instead, in which case more may be due at once. */
    private boolean send(Database db, List<Endpoint> waiting) {
        List<Endpoint> due = waiting.stream()
                .filter(endpoint -> endpoint.closed() == null && endpoint.isDueWithin(Duration.ZERO))
                .toList();
        Map<Endpoint, Integer> slots = Slots.deal(due, inFlight.claims());
        // After an outage, our own claims have lapsed while their outcomes wait: those are settled first.
        if (slots.isEmpty() || inFlight.hasOverdue()) {
            return false;
        }
        Claims.Granted granted = Claims.take(db, slots, settings);
        granted.claims().forEach(inFlight::start);
        sent = sent.plus(DeliveryState.PARKED, granted.parked());
        return granted.parked() > 0;
    }

    private void settle(Database db) {
        if (unsettled.isEmpty()) {
            return;
        }
        List<Settlement> settlements = unsettled.stream()
                .map(attempt -> Settlement.of(attempt, settings))
                .toList();
        Settlement.store(db, settlements, settings);
        unsettled.clear();
        for (Settlement settled : settlements) {
            sent = sent.plus(settled.state(), 1);
            if (settled.state() == DeliveryState.PARKED) {
                LOG.warn("{}: {}; parked", settled.attempt().claim(), settled.reason());
            } else if (settled.state() == DeliveryState.PENDING) {
                String wait = Durations.format(settled.retryIn());
                LOG.info("{}: {}; due again in {}", settled.attempt().claim(), settled.reason(), wait);
            }
        }
    }

    private boolean cancelParked(Database db) {
        List<Endpoint> parked = Endpoints.with(db, DeliveryState.PARKED);
        return retire(db, parked.stream().filter(Endpoint::deleted).toList());
    }

    private boolean retire(Database db, List<Endpoint> endpoints) {
        List<Endpoint> closed =
                endpoints.stream().filter(endpoint -> endpoint.closed() != null).toList();
        for (Endpoint endpoint : closed) {
            int count = db.transaction(Limits.BRIEF, tx -> Endpoints.retire(tx, endpoint));
            DeliveryState state = endpoint.retiredState();
            sent = sent.plus(state, count);
            LOG.warn("{} {} deliveries to endpoint {}: {}", state.label(), count, endpoint.id(), endpoint.closed());
        }
        return !closed.isEmpty();
    }

    /** An endpoint that is due already is waiting for a slot, and the end of a send wakes us. */
    private static Duration untilNext(List<Endpoint> waiting) {
        return waiting.stream()
                .filter(endpoint -> !endpoint.isDueWithin(Duration.ZERO))
                .map(endpoint -> Duration.ofMillis(endpoint.dueInMillis()))
                .reduce(POLL, Durations::min);
    }

    @Override
    public void close() {
        inFlight.close();
    }
}
