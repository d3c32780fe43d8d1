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
     * The result of polling the database for webhooks that are due.
     *
     * @param idleFor the time until the next webhook is due. It is zero if this process is still busy with webhooks
     *     that it has already found, or if the poll was skipped.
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
     * The time when the last rate-limited endpoint's wait ends. This ignores endpoints that have been refusing requests
     * for a long time, because they are not worth waiting for.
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
     * Sends the webhooks that are due, and then returns. If another webhook will be due soon (within
     * {@link #longestWait}), this method waits and sends that webhook too. The method returns early if the deadline
     * passes or the settings stored in the database change.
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
     * Starts sending webhooks to the next endpoints in the queue. Each webhook is first reserved in the database, so
     * that no other process sends it. Concurrency limits and rate limits determine how many requests start.
     *
     * @return true if this process had the capacity for at least one request, even if no webhook was sent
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
     * Starts the HTTP requests for the webhooks that this process has just taken from the outbox. If an endpoint may
     * have more webhooks due, it goes back into {@link #endpointQueue}.
     *
     * <p>Some endpoints may have turned out to be unusable. A deleted endpoint's deliveries are cancelled. The
     * deliveries of a disabled or persistently failing endpoint are set aside for an operator.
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
     * Returns how long a command may wait for another webhook to become due before exiting. The {@code webhook-linger}
     * setting normally gives this time. A rate-limited endpoint can extend the wait to
     * {@link EndpointState#RATE_LIMIT_WINDOW}, but a setting of zero always means no wait. The wait never runs past the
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
     * Waits until there may be work to do. The wait ends in any of these cases:
     *
     * <ul>
     *   <li>A webhook request has ended.
     *   <li>It is time to poll the database for due webhooks again.
     *   <li>The sender's rate limit was delaying webhooks, and now allows another request.
     * </ul>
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
     * Returns whether this process has finished all the webhooks that the last database poll found. The database may
     * hold more by now, so the next poll should not wait. Returns false if no webhook has been processed since that
     * poll.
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
