package ingestgc.webhook;

import static ingestgc.host.HostTables.ORGANIZATION;
import static ingestgc.host.HostTables.WEBHOOK;

import ingestgc.db.Database;
import ingestgc.db.Pause;
import ingestgc.db.Sql;
import ingestgc.db.Steps;
import ingestgc.host.Safety;
import ingestgc.time.Deadline;
import ingestgc.time.Durations;
import ingestgc.webhook.Endpoints.Endpoint;
import ingestgc.webhook.Rota.Outlook;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.jooq.Condition;

/**
 * Claim, commit, send, settle. One thread talks to the database, and each turn settles whatever ended during the last,
 * so batches grow with the load. No transaction is open during a send.
 */
public final class Dispatcher implements AutoCloseable {
    private static final Duration POLL = Duration.ofMillis(500);

    /** How long sends in flight may go on after a signal. */
    private static final Duration GRACE = Duration.ofSeconds(2);

    private static final Duration UPKEEP = Duration.ofSeconds(10);

    /** How often {@code serve} looks at the endpoints that have nothing due, as a scheduled sweep would. */
    private static final Duration REVIEW = Duration.ofHours(1);

    private final WebhookSettings settings;
    private final InFlight inFlight;
    private final Journal journal = new Journal();

    /** Outlives a failed call, so that an outage does not lose a success. */
    private final List<Attempt> unsettled = new ArrayList<>();

    /** The deliveries that it may send, as a condition on {@code ingest_gc.delivery}. */
    private Sql chosen = Sql.of("true");

    public Dispatcher(WebhookSettings settings) {
        this.settings = settings;
        this.inFlight = new InFlight(settings);
    }

    /** From now on it sends only the events e that meet this condition. */
    public void limitTo(Condition events) {
        chosen = Sql.of("exists (select from ingest_gc.event e where e.id = event_id and {events} offset 0)")
                .with("events", events);
    }

    public Sent sent() {
        return journal.sent();
    }

    /** Sends until nothing is due within {@code linger}, or the deadline is over. */
    public void deliver(Database db, Deadline deadline, Duration linger) {
        // The last claims need time to be sent and settled.
        Duration grace = Durations.min(GRACE, deadline.remaining().dividedBy(4));
        Deadline claiming = deadline.within(deadline.remaining().minus(grace));
        try {
            if (settings.enabled()) {
                sendUntilIdle(db, claiming, linger);
                unsettled.addAll(inFlight.finishWithin(deadline.isCancelled() ? GRACE : grace));
                settle(db);
            }
        } finally {
            journal.log();
        }
    }

    /** Sends whatever falls due, until cancelled. */
    public void serve(Database db, Deadline never) {
        deliver(db, never, Durations.LONGEST);
    }

    private void sendUntilIdle(Database db, Deadline claiming, Duration linger) {
        boolean serving = linger.equals(Durations.LONGEST);
        Rota rota = new Rota(db, chosen);
        Closures closures = new Closures(db, journal, claiming);
        Deadline poll = claiming.within(Duration.ZERO);
        Deadline upkeep = poll;
        Deadline review = serving ? poll : claiming;
        boolean sending = false;
        while (!claiming.isOver()) {
            sending |= !unsettled.isEmpty();
            settle(db);
            if (upkeep.isOver()) {
                upkeep(db, closures, review.isOver());
                upkeep = claiming.within(UPKEEP);
                review = review.isOver() ? claiming.within(REVIEW) : review;
            }
            boolean quiet = rota.isEmpty() && inFlight.claims().isEmpty();
            boolean urgent = false;
            if (quiet || poll.isOver()) {
                long start = System.nanoTime();
                Outlook outlook = rota.refill();
                if (!serving
                        && quiet
                        && outlook.idle()
                        && outlook.next().compareTo(Durations.min(linger, claiming.remaining())) > 0) {
                    upkeep(db, closures, true);
                    return;
                }
                urgent = outlook.urgent();
                // However much there is to make ready, sends that are getting somewhere have three quarters of the
                // time.
                poll = claiming.within(
                        urgent
                                ? Durations.since(start).multipliedBy(sending ? 3 : 0)
                                : Durations.min(POLL, outlook.next()));
                sending = false;
            }
            boolean moved = takeTurns(db, rota, closures);
            unsettled.addAll(inFlight.await(
                    moved || (urgent && inFlight.claims().isEmpty()) ? Duration.ZERO : poll.remaining()));
        }
    }

    /** The database can be swapped for a copy, or have its rows hidden, under a process that stays up. */
    private void upkeep(Database db, Closures closures, boolean thorough) {
        db.identity().requireReal(db);
        Safety.requireVisible(db, ORGANIZATION, WEBHOOK);
        if (!Pause.isOn(db)) {
            Steps.ofAtMost(5_000).drain(db, Outbox.endImpossibleWaits(settings), closures.deadline());
            closures.revive();
            closures.review(DeliveryState.PARKED);
            if (thorough) {
                closures.review(DeliveryState.PENDING);
            }
        }
        journal.log();
    }

    /** Starts what is due. True if something was set aside instead, in which case more may be due at once. */
    private boolean takeTurns(Database db, Rota rota, Closures closures) {
        Slots slots = new Slots(inFlight.claims());
        List<String> turns = rota.next(slots.free(), slots::hasRoom);
        List<Endpoint> due = new ArrayList<>();
        boolean moved = false;
        for (Endpoint endpoint : turns.isEmpty() ? List.<Endpoint>of() : Endpoints.of(db, turns, chosen)) {
            if (endpoint.closed() != null) {
                closures.close(endpoint);
                moved = true;
            } else if (endpoint.due() || slots.isSendingTo(endpoint.id())) {
                rota.add(endpoint.id());
                due.addAll(endpoint.due() ? List.of(endpoint) : List.of());
            } else {
                moved = true;
            }
        }
        Map<Endpoint, Integer> dealt = slots.deal(due);
        // After an outage, our own claims have lapsed while their outcomes wait: those are settled first.
        if (dealt.isEmpty() || inFlight.hasOverdue()) {
            return moved;
        }
        Claims.Granted granted = Claims.take(db, dealt, chosen, inFlight.claims(), settings);
        granted.claims().forEach(inFlight::start);
        granted.parked().forEach(parked -> journal.add(parked.endpoint(), DeliveryState.PARKED, parked.obstacle(), 1));
        return moved || !granted.parked().isEmpty();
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
        settlements.forEach(one -> journal.add(one.attempt().claim().endpoint(), one.state(), one.reason(), 1));
    }

    @Override
    public void close() {
        inFlight.close();
    }
}
