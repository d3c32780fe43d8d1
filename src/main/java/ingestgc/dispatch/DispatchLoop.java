package ingestgc.dispatch;

import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.toSet;

import ingestgc.db.Database;
import ingestgc.hold.Pause;
import ingestgc.outbox.Claim;
import ingestgc.outbox.Claims;
import ingestgc.outbox.DueEndpoints;
import ingestgc.outbox.DueEndpoints.Found;
import ingestgc.outbox.EndpointState;
import ingestgc.outbox.MemoryBudget;
import ingestgc.outbox.Settlement;
import ingestgc.outbox.Settlements;
import ingestgc.outbox.UnusableEndpoints;
import ingestgc.outbox.WebhookSettings;
import ingestgc.time.Deadline;
import ingestgc.time.Durations;
import ingestgc.time.Interval;
import ingestgc.time.TokenBucket;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * The main loop of a {@link Dispatcher}. Each iteration stores the responses that have arrived, finds the endpoints
 * that have deliveries due, reserves and sends as many deliveries as the limits on requests allow, and decides whether
 * to stop.
 */
final class DispatchLoop {
    private static final Duration POLL_INTERVAL = Duration.ofMillis(500);

    /**
     * The interval at which the long-running {@code serve} command checks whether any endpoint with pending deliveries
     * has been deleted or disabled. A command that sends webhooks and then exits makes this check when it finishes
     * sending.
     */
    private static final Duration REVIEW_INTERVAL = Duration.ofHours(1);

    /**
     * The result of one iteration's search for endpoints that have deliveries due.
     *
     * @param idleFor the time until the next delivery is due, or zero if work is in progress or the database was not
     *     polled
     */
    private record PollResult(boolean settingsChanged, Duration idleFor) {}

    private final Database db;
    private final DueEndpoints due;
    private final Requests requests;
    private final DeliveryLog log;
    private final Deadline deadline;
    private final WebhookSettings settings;
    private final UnusableEndpoints unusable;
    private final Housekeeping housekeeping;
    private final EndpointQueue endpointQueue = new EndpointQueue();

    private Deadline nextPoll;
    private boolean workedSincePoll;

    /**
     * The time by which all rate-limited endpoints may be sent requests again. Endpoints that have been refusing
     * requests for too long to be worth waiting for are ignored.
     */
    private Deadline rateLimited;

    DispatchLoop(Database db, DueEndpoints due, Requests requests, DeliveryLog log, Deadline deadline) {
        this.db = db;
        this.due = due;
        this.requests = requests;
        this.log = log;
        this.deadline = deadline;
        this.settings = requests.settings();
        this.unusable = new UnusableEndpoints(due.db(), log::add, deadline);
        this.housekeeping = new Housekeeping(db, settings, unusable, log, deadline);
        this.nextPoll = deadline.within(Duration.ZERO);
        this.rateLimited = deadline.within(Duration.ZERO);
    }

    /**
     * Sends webhooks until none is due within {@link #longestWait}. Stops earlier if the deadline passes or the
     * settings stored in the database change.
     */
    void runUntilIdle() {
        while (!deadline.isOver()) {
            storeResponses();
            Duration longestWait = longestWait();
            PollResult poll = findDueEndpoints(longestWait);
            boolean served = claimAndSend();
            if (poll.settingsChanged() && requests.isEmpty()) {
                return;
            } else if (timeUntilSending(poll).compareTo(longestWait) > 0) {
                housekeeping.reviewPendingEndpoints();
                return;
            } else if (!served) {
                awaitWork();
            }
        }
    }

    /** Sends webhooks as they become due, until the settings stored in the database change or the deadline passes. */
    void runContinuously() {
        Interval review = new Interval(REVIEW_INTERVAL, deadline);
        while (!deadline.isOver()) {
            storeResponses();
            PollResult poll = findDueEndpoints(POLL_INTERVAL);
            boolean served = claimAndSend();
            if (poll.settingsChanged() && requests.isEmpty()) {
                return;
            } else if (review.isDue()) {
                housekeeping.reviewPendingEndpoints();
            } else if (!served) {
                awaitWork();
            }
        }
    }

    /**
     * Stores the results of the requests that have ended. Their endpoints are queued again, because each can now be
     * sent another request.
     */
    void storeResponses() {
        requests.settleEnded(attempts -> {
            List<Settlement> settlements = attempts.stream()
                    .map(attempt -> Settlement.of(attempt, settings))
                    .toList();
            Duration worthWaiting = Settlements.store(db, settlements, settings);
            rateLimited = deadline.within(Durations.max(worthWaiting, rateLimited.remaining()));
            log.add(settlements);
            attempts.forEach(attempt -> endpointQueue.add(attempt.claim().endpoint()));
        });
    }

    /**
     * Polls the database for endpoints that have deliveries due, and adds them to the queue. A poll is made only if the
     * poll interval has passed or the work from the previous poll is finished.
     *
     * @param horizon how far ahead to look for the next delivery that will become due
     */
    private PollResult findDueEndpoints(Duration horizon) {
        housekeeping.runIfDue();
        if (!endpointQueue.isReadyForPoll() || !(nextPoll.isOver() || hasRunOutOfWork())) {
            return new PollResult(false, Duration.ZERO);
        }
        Found found = due.poll(Durations.max(horizon, POLL_INTERVAL));
        endpointQueue.addPolled(found.endpoints());
        nextPoll = deadline.within(Durations.min(POLL_INTERVAL, found.nextDue()));
        workedSincePoll = false;
        if (isIdle() && !found.settingsChanged()) {
            log.clearHandoverFailure();
        }
        return new PollResult(found.settingsChanged(), isIdle() ? found.nextDue() : Duration.ZERO);
    }

    /**
     * Reserves and sends due deliveries for the queued endpoints, as far as the limits on requests allow. Returns
     * whether those limits allowed a request to any endpoint.
     */
    private boolean claimAndSend() {
        Map<String, Integer> capacity = allocateCapacity();
        if (!capacity.isEmpty()) {
            Pause.runOrYield(() -> send(claim(capacity), capacity));
        }
        return !capacity.isEmpty();
    }

    private Map<String, Integer> allocateCapacity() {
        if (endpointQueue.size() == 0) {
            return Map.of();
        }
        List<Claim> inFlight = requests.claims();
        // When webhooks are sent through Agentset's task API, its rate limit replaces the limit for each endpoint.
        int maxPerEndpoint =
                settings.handover().isPresent() ? RequestCapacity.MAX_REQUESTS : WebhookSettings.REQUESTS_PER_ENDPOINT;
        return endpointQueue.next(
                new RequestCapacity(
                        inFlight, endpointQueue, maxPerEndpoint, rateLimit().available()),
                new MemoryBudget(inFlight).hasCapacity());
    }

    private Claims.Taken claim(Map<String, Integer> capacity) {
        // Take the rate limit's tokens before claiming, so that the time spent claiming does not lengthen the interval
        // between requests.
        int tokens = capacity.values().stream().mapToInt(Integer::intValue).sum();
        rateLimit().take(tokens);
        Claims.Taken taken = new Claims(due, settings, capacity, requests.claims()).take();
        rateLimit().giveBack(tokens - taken.claimed().size());
        return taken;
    }

    /**
     * Starts the requests for the deliveries that were just reserved, and requeues the endpoints that may have more
     * deliveries due. Also stops the deliveries to endpoints that were found to be deleted, disabled or persistently
     * failing.
     */
    private void send(Claims.Taken taken, Map<String, Integer> capacity) {
        Map<String, List<Claim>> claimed = taken.claimed().stream().collect(groupingBy(Claim::endpoint));
        claimed.values().forEach(claims -> requests.start(claims, taken.claimStartedAt()));
        Set<String> sending = requests.claims().stream().map(Claim::endpoint).collect(toSet());
        capacity.forEach((endpoint, count) -> endpointQueue.served(
                endpoint,
                taken.lackingMemory().contains(endpoint) && !sending.contains(endpoint),
                claimed.getOrDefault(endpoint, List.of()).size() == count));
        for (Claims.Unsendable one : taken.unsendable()) {
            log.add(one.endpoint(), one.state(), one.reason(), 1);
            endpointQueue.add(one.endpoint());
        }
        taken.unusable().forEach(unusable::cancelOrPark);
        workedSincePoll |= !(claimed.isEmpty()
                && taken.unsendable().isEmpty()
                && taken.unusable().isEmpty());
    }

    /**
     * Returns how long a command may wait for the next delivery to become due, rather than exit. This is normally the
     * {@code webhook-linger} setting. While an endpoint is rate-limited, it is at least
     * {@link EndpointState#RATE_LIMIT_WINDOW}, unless the setting is zero. The result never exceeds the time until the
     * deadline.
     */
    private Duration longestWait() {
        Duration linger = settings.linger();
        boolean extended = !linger.isZero() && !rateLimited.isOver();
        return Durations.min(
                extended ? Durations.max(linger, EndpointState.RATE_LIMIT_WINDOW) : linger, deadline.remaining());
    }

    /**
     * Returns the time until the next webhook can be sent. If webhooks are sent through Agentset's task API and the API
     * is failing, this is the remaining backoff time, even if deliveries are already due.
     */
    private Duration timeUntilSending(PollResult poll) {
        return requests.isEmpty() && log.handoverFailure().isPresent()
                ? rateLimit().timeUntilAvailable(1)
                : poll.idleFor();
    }

    /**
     * Waits until a response arrives, a poll is due, or the sender's rate limit allows a request for a queued endpoint.
     */
    private void awaitWork() {
        if (!hasRunOutOfWork()) {
            boolean waitsForRate =
                    endpointQueue.canBeServed() && requests.claims().size() < RequestCapacity.MAX_REQUESTS;
            requests.await(Durations.min(
                    endpointQueue.isReadyForPoll() ? nextPoll.remaining() : POLL_INTERVAL,
                    waitsForRate ? rateLimit().timeUntilAvailable(1) : POLL_INTERVAL));
        }
    }

    /**
     * Returns whether deliveries have been processed since the last poll and no work remains. In that case an immediate
     * poll may find more deliveries.
     */
    private boolean hasRunOutOfWork() {
        return workedSincePoll && isIdle();
    }

    private boolean isIdle() {
        return endpointQueue.size() == 0 && requests.isEmpty();
    }

    private TokenBucket rateLimit() {
        return requests.sender().rateLimit();
    }
}
