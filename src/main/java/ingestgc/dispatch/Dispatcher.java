package ingestgc.dispatch;

import static ingestgc.host.HostTables.ORGANIZATION;
import static ingestgc.host.HostTables.WEBHOOK;
import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.toSet;

import ingestgc.db.AdaptiveSteps;
import ingestgc.db.Database;
import ingestgc.hold.Pause;
import ingestgc.outbox.Claim;
import ingestgc.outbox.Claims;
import ingestgc.outbox.DeliveryState;
import ingestgc.outbox.DueEndpoints;
import ingestgc.outbox.DueEndpoints.Found;
import ingestgc.outbox.EndpointState;
import ingestgc.outbox.MemoryBudget;
import ingestgc.outbox.Outbox;
import ingestgc.outbox.Settlement;
import ingestgc.outbox.Settlements;
import ingestgc.outbox.UnusableEndpoints;
import ingestgc.outbox.WebhookSettings;
import ingestgc.rule.Scope;
import ingestgc.safety.SafetyChecks;
import ingestgc.schema.DatabaseIdentity;
import ingestgc.schema.SchemaState;
import ingestgc.time.Cancellation;
import ingestgc.time.Deadline;
import ingestgc.time.Durations;
import ingestgc.time.Interval;
import ingestgc.time.TokenBucket;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jooq.Condition;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Sends the outbox. An endpoint that has room and something due is sent it, without waiting for any other request. Each
 * answer is stored when it arrives, and the endpoint then goes to the back of the queue for the room that this frees.
 * One thread talks to the database, and serves whatever is ready at the same moment in one transaction. No transaction
 * is open during a request.
 */
public final class Dispatcher implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Dispatcher.class);

    /** How long the requests that are out may go on after a signal. */
    private static final Duration SHUTDOWN_WAIT = Duration.ofSeconds(2);

    private static final Duration POLL_INTERVAL = Duration.ofMillis(500);
    private static final Duration HOUSEKEEPING_INTERVAL = Duration.ofSeconds(10);

    /** How often {@code serve} looks at the endpoints that have nothing due, as a scheduled sweep would. */
    private static final Duration REVIEW_INTERVAL = Duration.ofHours(1);

    private final WebhookSettings settings;
    private final Requests requests;
    private final DeliveryLog log;
    private final Turns turns = new Turns();
    private Scope scope = Scope.ALL;
    private boolean workedSincePoll;

    /** Until then, a rate-limited endpoint that has been accepting our requests is waiting. */
    private Deadline rateLimited = new Deadline(Duration.ZERO, new Cancellation());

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
                Optional.of(settings.linger()));
    }

    /** Sends whatever falls due, until it is cancelled or the condition is false. No delivery is claimed after that. */
    public void serve(Database db, Deadline untilCancelled, Condition settingsAreCurrent) {
        dispatch(db, settingsAreCurrent, untilCancelled, SHUTDOWN_WAIT, Optional.empty());
    }

    private void dispatch(
            Database db, Condition settingsAreCurrent, Deadline deadline, Duration reserve, Optional<Duration> linger) {
        if (!settings.enabled()) {
            return;
        }
        try {
            loop(db, new DueEndpoints(Pause.yielding(db), scope, settingsAreCurrent), deadline, linger);
            requests.finishWithin(deadline.isCancelled() ? SHUTDOWN_WAIT : reserve);
            settleEnded(db, deadline);
        } finally {
            log.flush();
        }
    }

    private void loop(Database db, DueEndpoints due, Deadline deadline, Optional<Duration> linger) {
        UnusableEndpoints unusable = new UnusableEndpoints(due.db(), log::add, deadline);
        Interval housekeeping = new Interval(HOUSEKEEPING_INTERVAL, deadline);
        Interval review = new Interval(REVIEW_INTERVAL, deadline);
        Deadline nextPoll = deadline.within(Duration.ZERO);
        while (!deadline.isOver()) {
            // 1. Store the answers that have come.
            settleEnded(db, deadline);
            if (housekeeping.isDue()) {
                unlessPaused(() -> housekeep(db, unusable, deadline));
                housekeeping.restart();
            }

            // 2. Look for endpoints that have something due: now and then, and as soon as the work has run out.
            Duration patience =
                    Durations.min(linger.map(this::extendedForRateLimit).orElse(POLL_INTERVAL), deadline.remaining());
            Duration nothingDueFor = Duration.ZERO;
            if (turns.isReadyForPoll() && (nextPoll.isOver() || (workedSincePoll && isIdle()))) {
                Found found = due.poll(Durations.max(patience, POLL_INTERVAL));
                if (found.outdated() && requests.isEmpty()) {
                    return;
                }
                turns.addPolled(found.endpoints());
                nextPoll = deadline.within(Durations.min(POLL_INTERVAL, found.nextDue()));
                workedSincePoll = false;
                if (isIdle()) {
                    nothingDueFor = found.nextDue();
                    log.clearHandoverFailure();
                }
            }
            if (requests.isEmpty() && log.handoverFailure().isPresent()) {
                // While hand-overs fail, nothing can be sent before their backoff is over, whatever is due.
                nothingDueFor = requests.sender().rateLimit().timeUntilAvailable(1);
            }

            boolean finished = linger.isPresent() && nothingDueFor.compareTo(patience) > 0;
            // An endpoint with nothing due never gets a turn, so only this notices that it was deleted or disabled.
            if ((linger.isPresent() ? finished : review.isDue()) && !Pause.isOn(db)) {
                unlessPaused(() -> unusable.review(DeliveryState.PENDING));
            }
            if (finished) {
                return;
            }

            // 3. Claim and send for the endpoints that have room, or else wait.
            Map<String, Integer> room = nextTurns();
            if (!room.isEmpty()) {
                unlessPaused(() -> workedSincePoll |= claimAndSend(due, room, unusable));
            } else if (!(workedSincePoll && isIdle())) {
                requests.await(Durations.min(
                        turns.isReadyForPoll() ? nextPoll.remaining() : POLL_INTERVAL, untilRateAllows()));
            }
        }
    }

    /** A pause ends the wait for a locked table, and the next poll then finds nothing. */
    private static void unlessPaused(Runnable step) {
        try {
            step.run();
        } catch (Pause.PausedException e) {
            LOG.debug("a table is locked during a pause");
        }
    }

    private boolean isIdle() {
        return turns.size() == 0 && requests.isEmpty();
    }

    private Duration extendedForRateLimit(Duration linger) {
        return linger.isZero() || rateLimited.isOver()
                ? linger
                : Durations.max(linger, EndpointState.RATE_LIMIT_WINDOW);
    }

    private void settleEnded(Database db, Deadline deadline) {
        requests.settleEnded(attempts -> {
            List<Settlement> settlements = attempts.stream()
                    .map(attempt -> Settlement.of(attempt, settings))
                    .toList();
            Duration worthWaiting = Settlements.store(db, settlements, settings);
            rateLimited = deadline.within(Durations.max(worthWaiting, rateLimited.remaining()));
            log.add(settlements);
            attempts.forEach(attempt -> turns.add(attempt.claim().endpoint()));
        });
    }

    private Map<String, Integer> nextTurns() {
        if (turns.size() == 0) {
            return Map.of();
        }
        List<Claim> out = requests.claims();
        // Hand-overs all go to the task API, which has a rate limit in place of a limit for each endpoint.
        int mostPerEndpoint =
                settings.handover().isPresent() ? Room.MAX_REQUESTS : WebhookSettings.REQUESTS_PER_ENDPOINT;
        return turns.next(
                new Room(
                        out,
                        turns,
                        mostPerEndpoint,
                        requests.sender().rateLimit().available()),
                new MemoryBudget(out).hasRoom());
    }

    /** If only the sender's rate limit holds the queue up, the time until it does not. */
    private Duration untilRateAllows() {
        return turns.canBeServed() && requests.claims().size() < Room.MAX_REQUESTS
                ? requests.sender().rateLimit().timeUntilAvailable(1)
                : POLL_INTERVAL;
    }

    /** Returns whether any delivery was claimed, parked or cancelled. */
    private boolean claimAndSend(DueEndpoints due, Map<String, Integer> room, UnusableEndpoints unusable) {
        // The tokens are taken first, so that the time of the claim does not add to the time between two requests.
        TokenBucket rateLimit = requests.sender().rateLimit();
        int tokens = room.values().stream().mapToInt(Integer::intValue).sum();
        rateLimit.take(tokens);
        Claims.Taken taken = new Claims(due, settings, room, requests.claims()).take();
        rateLimit.giveBack(tokens - taken.claimed().size());

        Map<String, List<Claim>> claimed = taken.claimed().stream().collect(groupingBy(Claim::endpoint));
        claimed.values().forEach(claims -> requests.start(claims, taken.askedAt()));
        Set<String> sending = requests.claims().stream().map(Claim::endpoint).collect(toSet());
        room.forEach((endpoint, count) -> turns.served(
                endpoint,
                taken.lackingMemory().contains(endpoint) && !sending.contains(endpoint),
                claimed.getOrDefault(endpoint, List.of()).size() == count));
        for (Claims.Unsendable one : taken.unsendable()) {
            log.add(one.endpoint(), one.state(), one.reason(), 1);
            turns.add(one.endpoint());
        }
        taken.unusable().forEach(unusable::cancelOrPark);
        return !(claimed.isEmpty()
                && taken.unsendable().isEmpty()
                && taken.unusable().isEmpty());
    }

    private void housekeep(Database db, UnusableEndpoints unusable, Deadline deadline) {
        // The database can be upgraded, be swapped for a clone, or have its rows hidden, under a process that stays up.
        SchemaState.read(db);
        DatabaseIdentity.requireReal(db);
        SafetyChecks.requireVisible(Pause.yielding(db), ORGANIZATION, WEBHOOK);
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
        requests.close();
    }
}
