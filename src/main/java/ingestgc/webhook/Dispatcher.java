package ingestgc.webhook;

import static ingestgc.host.HostTables.ORGANIZATION;
import static ingestgc.host.HostTables.WEBHOOK;
import static org.jooq.impl.DSL.condition;
import static org.jooq.impl.DSL.trueCondition;

import ingestgc.db.AdaptiveSteps;
import ingestgc.db.Database;
import ingestgc.hold.Pause;
import ingestgc.safety.SafetyChecks;
import ingestgc.schema.DatabaseIdentity;
import ingestgc.time.Deadline;
import ingestgc.time.Durations;
import ingestgc.time.Interval;
import ingestgc.time.TokenBucket;
import ingestgc.webhook.EndpointHealth.Endpoint;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jooq.Condition;
import org.slf4j.LoggerFactory;

/**
 * Sends the outbox. Its loop has four steps: settle the attempts that have ended, poll for endpoints, claim deliveries,
 * and wait. One thread talks to the database, and each pass settles whatever ended during the last, so transactions grow
 * with the load. No transaction is open during a send.
 */
public final class Dispatcher implements AutoCloseable {
    /** How long the requests in flight may go on after a signal. */
    private static final Duration SHUTDOWN_WAIT = Duration.ofSeconds(2);

    private static final Duration HOUSEKEEPING_INTERVAL = Duration.ofSeconds(10);

    /** How often {@code serve} looks at the endpoints that have nothing due, as a scheduled sweep would. */
    private static final Duration REVIEW_INTERVAL = Duration.ofHours(1);

    private final WebhookSettings settings;
    private final InFlight inFlight;
    private final DeliveryLog log = new DeliveryLog();

    /** It outlives a failed call, so that an outage does not lose a success. */
    private final List<Attempt> unsettled = new ArrayList<>();

    /** The deliveries that it may send, as a condition on {@code ingest_gc.delivery}. */
    private Condition deliveryFilter = trueCondition();

    public Dispatcher(WebhookSettings settings) {
        this.settings = settings;
        this.inFlight = new InFlight(settings);
    }

    /** From now on it sends only the events e that meet this condition. */
    public void limitTo(Condition events) {
        deliveryFilter =
                condition("exists (select from ingest_gc.event e where e.id = event_id and {0} offset 0)", events);
    }

    public DeliveryCounts counts() {
        return log.counts();
    }

    /** Why the latest hand-over failed, if it did. Unlike an endpoint's failure, that is ours. */
    public Optional<String> handoverFailure() {
        return log.handoverFailure();
    }

    /** Sends until nothing is due within {@code linger}, or the deadline is over. */
    public void deliver(Database db, Deadline deadline, Duration linger) {
        // The last claims need time to be sent and settled.
        Duration reserve = Durations.min(SHUTDOWN_WAIT, deadline.remaining().dividedBy(4));
        dispatch(db, deadline.within(deadline.remaining().minus(reserve)), reserve, Optional.of(linger));
    }

    /** Sends whatever falls due, until cancelled. */
    public void serve(Database db, Deadline untilCancelled) {
        dispatch(db, untilCancelled, SHUTDOWN_WAIT, Optional.empty());
    }

    private void dispatch(Database db, Deadline deadline, Duration reserve, Optional<Duration> linger) {
        if (!settings.enabled()) {
            return;
        }
        try {
            loop(db, deadline, linger);
            inFlight.finishWithin(deadline.isCancelled() ? SHUTDOWN_WAIT : reserve);
            settle(db);
        } finally {
            log.flush();
        }
    }

    private void loop(Database db, Deadline deadline, Optional<Duration> linger) {
        EndpointQueue queue = new EndpointQueue(db, deliveryFilter, deadline);
        UnusableEndpoints unusable = new UnusableEndpoints(db, log, deadline);
        Interval housekeeping = new Interval(HOUSEKEEPING_INTERVAL, deadline);
        Interval review = new Interval(REVIEW_INTERVAL, deadline);
        while (!deadline.isOver()) {
            if (settle(db)) {
                queue.noteSettlement();
            }
            if (housekeeping.isDue()) {
                housekeep(db, unusable, deadline);
            }
            Duration nothingDueFor = poll(queue);
            Duration wait = queue.isEmpty() ? queue.timeToNextPoll() : claim(db, queue, unusable);

            boolean finished = linger.isPresent()
                    && nothingDueFor.compareTo(Durations.min(linger.get(), deadline.remaining())) > 0;
            // An endpoint with nothing due is never in the queue, so only this notices that it was deleted or disabled.
            if ((linger.isPresent() ? finished : review.isDue()) && !Pause.isOn(db)) {
                unusable.review(DeliveryState.PENDING);
            }
            if (finished) {
                return;
            }
            inFlight.awaitDemand(wait);
        }
    }

    /** Returns false if no attempt had ended. */
    private boolean settle(Database db) {
        unsettled.addAll(inFlight.takeEnded());
        List<Settlement> settlements = unsettled.stream()
                .map(attempt -> Settlement.of(attempt, settings))
                .toList();
        if (!settlements.isEmpty()) {
            Settlements.store(db, settlements, settings);
            unsettled.clear();
            log.add(settlements);
        }
        return !settlements.isEmpty();
    }

    /** Polls if it is time to, or if there is nothing else to do. Returns for how long nothing can be sent. */
    private Duration poll(EndpointQueue queue) {
        boolean nothingInFlight = inFlight.isEmpty();
        Duration nothingDueFor = Duration.ZERO;
        if (nothingInFlight && queue.isEmpty()) {
            nothingDueFor = queue.poll();
        } else if (queue.timeToNextPoll().isZero()) {
            queue.poll();
        }
        if (!nothingDueFor.isZero()) {
            log.clearHandoverFailure();
        }
        // While hand-overs fail, nothing can be sent before their backoff is over, whatever is due.
        boolean handoverIsDown =
                nothingInFlight && !queue.isEmpty() && handoverFailure().isPresent();
        return handoverIsDown ? inFlight.sender().rateLimit().timeUntilAvailable(1) : nothingDueFor;
    }

    /** Claims deliveries for the next endpoints, and starts sending them. Returns how long the loop may then wait. */
    private Duration claim(Database db, EndpointQueue queue, UnusableEndpoints unusable) {
        TokenBucket rateLimit = inFlight.sender().rateLimit();
        Slots slots = inFlight.slots();
        int tokens = rateLimit.available();
        List<String> ids = queue.take(Math.min(tokens, slots.free()), id -> inFlight.wantsMore(id, slots));
        List<Endpoint> due = new ArrayList<>();
        // Where something is dealt with without a request, no response will wake the loop, so it must not wait.
        boolean doneWithoutRequest = false;
        for (Endpoint endpoint : ids.isEmpty() ? List.<Endpoint>of() : EndpointHealth.of(db, ids, deliveryFilter)) {
            if (endpoint.unusableReason() != null) {
                unusable.cancelOrPark(endpoint);
                doneWithoutRequest = true;
            } else if (endpoint.due()) {
                due.add(endpoint);
                queue.putBack(endpoint.id());
            } else if (slots.busy(endpoint.id()) > 0) {
                queue.putBack(endpoint.id());
            } else {
                doneWithoutRequest = true;
            }
        }
        Map<Endpoint, Integer> counts = inFlight.claimsNeeded(slots.deal(due), tokens);
        if (!counts.isEmpty() && !inFlight.mustSettleBeforeClaiming()) {
            Claims.Taken taken = Claims.take(db, counts, deliveryFilter, inFlight.claims(), settings);
            taken.parked().forEach(one -> log.add(one.endpoint(), DeliveryState.PARKED, one.parkReason(), 1));
            doneWithoutRequest |= !taken.parked().isEmpty();
            rateLimit.take(taken.claimed().size());
            inFlight.start(taken.claimed(), taken.validAt());
            if (Durations.hasPassed(InFlight.START_WITHIN, taken.validAt())) {
                LoggerFactory.getLogger(Dispatcher.class)
                        .warn("the database took too long to confirm some webhooks' claims, so they are claimed again");
                doneWithoutRequest = true;
            }
        }
        Duration nextToken = rateLimit.timeUntilAvailable(1);
        if (!nextToken.isZero() && !queue.isEmpty()) {
            return Durations.min(nextToken, EndpointQueue.POLL_INTERVAL);
        }
        return doneWithoutRequest ? Duration.ZERO : queue.timeToNextPoll();
    }

    private void housekeep(Database db, UnusableEndpoints unusable, Deadline deadline) {
        // The database can be swapped for a clone, or have its rows hidden, under a process that stays up.
        DatabaseIdentity.requireReal(db);
        SafetyChecks.requireVisible(db, ORGANIZATION, WEBHOOK);
        // This goes on during a pause, which may last longer than the time that an endpoint has to come back.
        unusable.revive();
        if (!Pause.isOn(db)) {
            AdaptiveSteps.ofAtMost(5_000)
                    .drain(
                            deadline,
                            limit -> Outbox.resetWaitsFromWrongClock(settings, limit)
                                    .run(db));
            unusable.review(DeliveryState.PARKED);
        }
        log.flush();
    }

    @Override
    public void close() {
        inFlight.close();
    }
}
