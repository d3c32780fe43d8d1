package ingestgc.webhook;

import static ingestgc.host.HostTables.ORGANIZATION;
import static ingestgc.host.HostTables.WEBHOOK;

import ingestgc.db.AdaptiveSteps;
import ingestgc.db.Database;
import ingestgc.db.Sql;
import ingestgc.hold.Pause;
import ingestgc.safety.SafetyChecks;
import ingestgc.schema.DatabaseIdentity;
import ingestgc.time.Deadline;
import ingestgc.time.Durations;
import ingestgc.time.Interval;
import ingestgc.webhook.EndpointHealth.Endpoint;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import org.jooq.Condition;

/**
 * Sends the outbox: claim, commit, send, settle. One thread talks to the database, and each step settles whatever ended
 * during the last, so batches grow with the load. No transaction is open during a send.
 */
public final class Dispatcher implements AutoCloseable {
    /** How long requests that are out may go on after a signal. */
    private static final Duration LAST_ANSWERS = Duration.ofSeconds(2);

    private static final Duration UPKEEP = Duration.ofSeconds(10);

    /** How often {@code serve} looks at the endpoints that have nothing due, as a scheduled sweep would. */
    private static final Duration REVIEW = Duration.ofHours(1);

    private final WebhookSettings settings;
    private final InFlight inFlight;
    private final DeliveryLog log = new DeliveryLog();

    /** It outlives a failed call, so that an outage does not lose a success. */
    private final List<Attempt> unsettled = new ArrayList<>();

    /** The deliveries that it may send, as a condition on {@code ingest_gc.delivery}. */
    private Sql deliveryFilter = Sql.of("true");

    /** What one call of {@link #deliver} or {@link #serve} works with. */
    private record Context(Database db, EndpointQueue queue, UnusableEndpoints unusable, Interval upkeep) {}

    public Dispatcher(WebhookSettings settings) {
        this.settings = settings;
        this.inFlight = new InFlight(settings);
    }

    /** From now on it sends only the events e that meet this condition. */
    public void limitTo(Condition events) {
        deliveryFilter = Sql.of("exists (select from ingest_gc.event e where e.id = event_id and {events} offset 0)")
                .with("events", events);
    }

    public DeliveryCounts sent() {
        return log.counts();
    }

    /** Why the latest hand-over failed, if it did. Unlike an endpoint's failure, that is ours. */
    public Optional<String> failure() {
        return log.handoverFailure();
    }

    /** Sends until nothing is due within {@code linger}, or the deadline is over. */
    public void deliver(Database db, Deadline deadline, Duration linger) {
        // The last claims need time to be sent and settled.
        Duration reserve = Durations.min(LAST_ANSWERS, deadline.remaining().dividedBy(4));
        Deadline claiming = deadline.within(deadline.remaining().minus(reserve));
        dispatch(db, claiming, reserve, context -> {
            while (!claiming.isOver()) {
                if (step(context).compareTo(Durations.min(linger, claiming.remaining())) > 0) {
                    reviewWaitingEndpoints(context);
                    return;
                }
                inFlight.awaitDemand(timeToNextStep(context));
            }
        });
    }

    /** Sends whatever falls due, until cancelled. */
    public void serve(Database db, Deadline never) {
        Interval review = new Interval(REVIEW, never);
        dispatch(db, never, LAST_ANSWERS, context -> {
            while (!never.isOver()) {
                step(context);
                if (review.isDue()) {
                    reviewWaitingEndpoints(context);
                }
                inFlight.awaitDemand(timeToNextStep(context));
            }
        });
    }

    private void dispatch(Database db, Deadline claiming, Duration reserve, Consumer<Context> loop) {
        if (!settings.enabled()) {
            return;
        }
        try {
            loop.accept(new Context(
                    db,
                    new EndpointQueue(db, deliveryFilter, claiming),
                    new UnusableEndpoints(db, log, claiming),
                    new Interval(UPKEEP, claiming)));
            inFlight.finishWithin(claiming.isCancelled() ? LAST_ANSWERS : reserve);
            settle(db);
        } finally {
            log.flush();
        }
    }

    /** Settles what has ended, and starts what is due. Returns for how long there will be nothing to do. */
    private Duration step(Context context) {
        boolean progress = settle(context.db());
        if (context.upkeep().isDue()) {
            upkeep(context);
        }
        boolean quiet = inFlight.isEmpty();
        Duration idle = context.queue().refill(quiet, progress);
        if (context.queue().isEmpty()) {
            if (!idle.isZero()) {
                log.nothingIsLeftToHandOver();
            }
            return idle;
        }
        RateLimiter limiter = inFlight.sender().limiter();
        Duration blocked = quiet && failure().isPresent() ? limiter.delay() : Duration.ZERO;
        claim(context, limiter);
        return blocked;
    }

    private Duration timeToNextStep(Context context) {
        Duration refill = context.queue().timeToRefill(inFlight.isEmpty());
        Duration limit = context.queue().isEmpty()
                ? Duration.ZERO
                : inFlight.sender().limiter().delay();
        return limit.isZero() ? refill : Durations.min(limit, EndpointQueue.POLL);
    }

    private boolean settle(Database db) {
        unsettled.addAll(inFlight.takeEnded());
        List<Settlement> settlements = unsettled.stream()
                .map(attempt -> Settlement.of(attempt, settings))
                .toList();
        if (!settlements.isEmpty()) {
            Settlement.store(db, settlements, settings);
            unsettled.clear();
            log.add(settlements);
        }
        return !settlements.isEmpty();
    }

    /** Gives the next endpoints their turns. */
    private void claim(Context context, RateLimiter limiter) {
        Slots slots = inFlight.slots();
        int permits = limiter.available();
        List<String> turns = context.queue().next(Math.min(permits, slots.free()), id -> inFlight.wantsMore(id, slots));
        List<Endpoint> due = new ArrayList<>();
        for (Endpoint endpoint :
                turns.isEmpty() ? List.<Endpoint>of() : EndpointHealth.of(context.db(), turns, deliveryFilter)) {
            if (endpoint.unusableReason() != null) {
                context.unusable().setAside(endpoint);
            } else if (endpoint.due()) {
                due.add(endpoint);
            }
            context.queue()
                    .afterTurn(
                            endpoint.id(),
                            endpoint.unusableReason() == null && (endpoint.due() || slots.busy(endpoint.id()) > 0));
        }
        Map<Endpoint, Integer> counts = new LinkedHashMap<>();
        for (Map.Entry<Endpoint, Integer> dealt : slots.deal(due).entrySet()) {
            int wanted = inFlight.resize(dealt.getKey().id(), dealt.getValue());
            int count = Math.min(dealt.getKey().breakerIsOpen() ? Math.min(1, wanted) : wanted, permits);
            permits -= count;
            counts.put(dealt.getKey(), count);
        }
        counts.values().removeIf(count -> count == 0);
        if (counts.isEmpty() || inFlight.hasOverdue()) {
            return;
        }
        List<Claim> granted = new ArrayList<>();
        for (Claim claim : Claims.take(context.db(), counts, deliveryFilter, inFlight.claims(), settings)) {
            if (claim.obstacle().isEmpty()) {
                granted.add(claim);
            } else {
                log.add(claim.endpoint(), DeliveryState.PARKED, claim.obstacle(), 1);
                context.queue().hurry();
            }
        }
        limiter.take(granted.size());
        inFlight.start(granted);
    }

    /** The database can be swapped for a copy, or have its rows hidden, under a process that stays up. */
    private void upkeep(Context context) {
        Database db = context.db();
        DatabaseIdentity.of(db).requireReal(db);
        SafetyChecks.requireVisible(db, ORGANIZATION, WEBHOOK);
        // This sends nothing, so it goes on during a pause, which may outlast the time that an endpoint has to come
        // back.
        context.unusable().revive();
        if (!Pause.isOn(db)) {
            AdaptiveSteps.ofAtMost(5_000)
                    .drain(
                            db,
                            Outbox.endImpossibleWaits(settings),
                            context.unusable().deadline());
            context.unusable().review(DeliveryState.PARKED);
        }
        log.flush();
    }

    /** An endpoint with nothing due gets no turn, so only this notices that it was deleted or disabled. */
    private static void reviewWaitingEndpoints(Context context) {
        if (!Pause.isOn(context.db())) {
            context.unusable().review(DeliveryState.PENDING);
        }
    }

    @Override
    public void close() {
        inFlight.close();
    }
}
