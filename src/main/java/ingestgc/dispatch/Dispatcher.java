package ingestgc.dispatch;

import static ingestgc.host.HostTables.ORGANIZATION;
import static ingestgc.host.HostTables.WEBHOOK;
import static java.util.stream.Collectors.groupingBy;
import static org.jooq.impl.DSL.trueCondition;

import ingestgc.db.AdaptiveSteps;
import ingestgc.db.Database;
import ingestgc.hold.Pause;
import ingestgc.outbox.Attempt;
import ingestgc.outbox.Claim;
import ingestgc.outbox.Claims;
import ingestgc.outbox.Claims.Request;
import ingestgc.outbox.DeliveryState;
import ingestgc.outbox.DueEndpoints;
import ingestgc.outbox.DueEndpoints.Found;
import ingestgc.outbox.DueEndpoints.Turn;
import ingestgc.outbox.Endpoints;
import ingestgc.outbox.Endpoints.Endpoint;
import ingestgc.outbox.Outbox;
import ingestgc.outbox.Settlement;
import ingestgc.outbox.Settlements;
import ingestgc.outbox.UnusableEndpoints;
import ingestgc.outbox.WebhookSettings;
import ingestgc.rule.Scope;
import ingestgc.safety.SafetyChecks;
import ingestgc.schema.DatabaseIdentity;
import ingestgc.schema.SchemaState;
import ingestgc.time.Deadline;
import ingestgc.time.Durations;
import ingestgc.time.Interval;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import org.jooq.Condition;

/**
 * Sends the outbox in rounds. An endpoint's round claims a few deliveries and commits, sends them together, and settles
 * them. The endpoint then goes to the back of the queue. One thread talks to the database, and serves all rounds that start
 * or end at the same time in one transaction. No transaction is open during a request.
 */
public final class Dispatcher implements AutoCloseable {
    /** How long the requests that are out may go on after a signal. */
    private static final Duration SHUTDOWN_WAIT = Duration.ofSeconds(2);

    private static final Duration POLL_INTERVAL = Duration.ofMillis(500);
    private static final Duration HOUSEKEEPING_INTERVAL = Duration.ofSeconds(10);

    /** How often {@code serve} looks at the endpoints that have nothing due, as a scheduled sweep would. */
    private static final Duration REVIEW_INTERVAL = Duration.ofHours(1);

    private final WebhookSettings settings;
    private final Rounds rounds;
    private final DeliveryLog log;

    /** The endpoints that wait for their turn, each with its {@link Turn#dueFrom}. */
    private final Map<String, Instant> queue = new LinkedHashMap<>();

    private Scope scope = Scope.ALL;

    public Dispatcher(WebhookSettings settings, DeliveryLog log) {
        this.log = log;
        this.settings = settings;
        this.rounds = new Rounds(settings);
    }

    /** From now on it sends only these customers' webhooks. */
    public void limitTo(Scope resolved) {
        scope = resolved;
    }

    public WebhookSettings settings() {
        return settings;
    }

    /** Sends until nothing is due within {@code linger}, or the deadline is over. */
    public void deliver(Database db, Deadline deadline, Duration linger) {
        // The last rounds need time to be sent and settled.
        Duration reserve = Durations.min(SHUTDOWN_WAIT, deadline.remaining().dividedBy(4));
        dispatch(
                new DueEndpoints(db, scope, trueCondition()),
                deadline.within(deadline.remaining().minus(reserve)),
                reserve,
                Optional.of(linger));
    }

    /** Sends whatever falls due, until it is cancelled or the condition is false. No delivery is claimed after that. */
    public void serve(Database db, Deadline untilCancelled, Condition settingsAreCurrent) {
        dispatch(new DueEndpoints(db, scope, settingsAreCurrent), untilCancelled, SHUTDOWN_WAIT, Optional.empty());
    }

    private void dispatch(DueEndpoints due, Deadline deadline, Duration reserve, Optional<Duration> linger) {
        if (!settings.enabled()) {
            return;
        }
        Database db = due.db();
        try {
            loop(due, deadline, linger);
            settle(db, rounds.finishWithin(deadline.isCancelled() ? SHUTDOWN_WAIT : reserve));
        } finally {
            log.flush();
        }
    }

    private void loop(DueEndpoints due, Deadline deadline, Optional<Duration> linger) {
        Database db = due.db();
        UnusableEndpoints unusable = new UnusableEndpoints(db, log::add, deadline);
        Interval housekeeping = new Interval(HOUSEKEEPING_INTERVAL, deadline);
        Interval review = new Interval(REVIEW_INTERVAL, deadline);
        Deadline nextPoll = deadline.within(Duration.ZERO);
        boolean workedSincePoll = false;
        while (!deadline.isOver()) {
            // 1. Settle the rounds that have ended.
            List<Round> ended = rounds.ended();
            settle(
                    db,
                    ended.stream().flatMap(round -> round.attempts().stream()).toList());
            rounds.remove(ended);
            ended.forEach(round -> enqueue(round.nextTurn()));
            if (housekeeping.isDue()) {
                housekeep(db, unusable, deadline);
                housekeeping.restart();
            }

            // 2. Look for endpoints that have something due: now and then, and as soon as the work has run out.
            Duration nothingDueFor = Duration.ZERO;
            if (queue.size() < Endpoints.PAGE && (nextPoll.isOver() || (workedSincePoll && isIdle()))) {
                Found found = due.poll();
                if (found.outdated() && rounds.count() == 0) {
                    return;
                }
                found.turns().forEach(this::enqueue);
                nextPoll = deadline.within(Durations.min(POLL_INTERVAL, found.nextDue()));
                workedSincePoll = false;
                if (isIdle()) {
                    nothingDueFor = found.nextDue();
                    log.clearHandoverFailure();
                }
            }
            if (rounds.count() == 0 && log.handoverFailure().isPresent()) {
                // While hand-overs fail, nothing can be sent before their backoff is over, whatever is due.
                nothingDueFor = rounds.sender().rateLimit().timeUntilAvailable(1);
            }
            boolean finished = linger.isPresent()
                    && nothingDueFor.compareTo(Durations.min(linger.get(), deadline.remaining())) > 0;
            // An endpoint with nothing due never gets a turn, so only this notices that it was deleted or disabled.
            if ((linger.isPresent() ? finished : review.isDue()) && !Pause.isOn(db)) {
                unusable.review(DeliveryState.PENDING);
            }
            if (finished) {
                return;
            }

            // 3. Give the next endpoints their rounds, or else wait.
            if (queue.isEmpty()) {
                rounds.await(nextPoll.remaining());
            } else if (rounds.room() > 0) {
                workedSincePoll |= startRounds(due, unusable);
            } else {
                rounds.awaitRoom(POLL_INTERVAL);
            }
        }
    }

    private boolean isIdle() {
        return queue.isEmpty() && rounds.count() == 0;
    }

    private void enqueue(Turn turn) {
        if (!rounds.has(turn.endpoint())) {
            queue.put(turn.endpoint(), turn.dueFrom());
        }
    }

    /** Returns whether any delivery was claimed, parked or cancelled. An endpoint that gets no round leaves the queue. */
    private boolean startRounds(DueEndpoints due, UnusableEndpoints unusable) {
        int room = rounds.room();
        int requestsOut = rounds.claims().size();
        int sharing = rounds.count() + queue.size();
        boolean worked = false;
        List<Request> requests = new ArrayList<>();
        Map<String, Duration> spacing = new HashMap<>();
        for (Endpoint endpoint :
                Endpoints.read(due.db(), queue.keySet().stream().limit(room).toList())) {
            if (endpoint.unusableReason() != null) {
                queue.remove(endpoint.id());
                unusable.cancelOrPark(endpoint);
                worked = true;
            } else if (room > 0) {
                int size =
                        Math.min(room, Math.min(endpoint.state().roundSize(), Rounds.fairSize(requestsOut, sharing)));
                requests.add(new Request(endpoint, size, Objects.requireNonNull(queue.remove(endpoint.id()))));
                spacing.put(endpoint.id(), endpoint.state().spacing());
                room -= size;
                requestsOut += size;
            }
        }
        if (requests.isEmpty()) {
            return worked;
        }

        Claims.Taken taken = Claims.take(due, requests, rounds.claims(), settings);
        for (Claim parked : taken.parked()) {
            log.add(parked.endpoint(), DeliveryState.PARKED, parked.parkReason(), 1);
        }
        taken.claimed().stream()
                .collect(groupingBy(Claim::endpoint))
                .forEach((endpoint, claims) ->
                        rounds.start(endpoint, claims, taken.askedAt(), spacing.getOrDefault(endpoint, Duration.ZERO)));
        return worked || !taken.claimed().isEmpty() || !taken.parked().isEmpty();
    }

    private void settle(Database db, List<Attempt> attempts) {
        if (!attempts.isEmpty()) {
            List<Settlement> settlements = attempts.stream()
                    .map(attempt -> Settlement.of(attempt, settings))
                    .toList();
            Settlements.store(db, settlements, settings);
            log.add(settlements);
        }
    }

    private void housekeep(Database db, UnusableEndpoints unusable, Deadline deadline) {
        // The database can be upgraded, be swapped for a clone, or have its rows hidden, under a process that stays up.
        SchemaState.read(db);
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
        rounds.close();
    }
}
