package ingestgc.outbox;

import ingestgc.sender.Outcome;
import ingestgc.time.Durations;
import java.time.Duration;
import java.time.Instant;
import java.util.Collections;
import java.util.List;

/**
 * The state of a webhook endpoint's circuit breaker and rate limit. All processes share this state through the
 * database. {@link #after} defines how each response changes the state.
 *
 * @param failures the number of consecutive failed attempts
 * @param waitUntil the earliest time at which more webhooks may be scheduled for the endpoint
 * @param givenUp whether the endpoint has failed for too long to keep trying. The limit is the total time over which a
 *     webhook is retried.
 * @param reason the reason for the latest failure
 * @param rate the maximum number of requests per second, or 0 for no limit. A limit is set when the endpoint throttles
 *     a request.
 */
public record EndpointState(
        int failures, Instant failingSince, Instant waitUntil, boolean givenUp, String reason, double rate) {
    public static final EndpointState HEALTHY = new EndpointState(0, Instant.EPOCH, Instant.EPOCH, false, "", 0);

    /**
     * The number of consecutive failures that opens an endpoint's circuit breaker. It is twice the maximum number of
     * concurrent requests to an endpoint. This is high enough that a few webhooks which the endpoint refuses do not
     * open the breaker. An unresponsive endpoint still opens it after two rounds of concurrent requests have timed out.
     */
    static final int FAILURES_TO_OPEN = 2 * WebhookSettings.REQUESTS_PER_ENDPOINT;

    /**
     * How long continuous throttling by a webhook endpoint is tolerated. An endpoint throttles a request by responding
     * with a status such as HTTP 429. After this time, each throttled request counts as a failure and can open the
     * circuit breaker.
     */
    public static final Duration RATE_LIMIT_WINDOW = Duration.ofSeconds(150);

    /**
     * The maximum time for which a circuit breaker stays open before a trial request is sent, unless the endpoint asks
     * for longer. It is less than an hour, so that if ingest-gc runs hourly, every run can test whether the endpoint
     * has recovered.
     */
    private static final Duration MAX_OPEN_TIME = Duration.ofMinutes(30);

    /**
     * The minimum wait after an endpoint throttles a request, as a fraction of the time for which it has been refusing
     * requests. For example, after 100 seconds of refusals, the next request waits at least 20 seconds. The delay after
     * the endpoint recovers is therefore small compared with the outage.
     */
    private static final double WAIT_PER_TIME_REFUSING = 0.2;

    private static final double INITIAL_RATE = 8;
    private static final double MIN_RATE = 0.5;
    private static final double UNLIMITED_RATE_THRESHOLD = 1_000;

    /**
     * The factor that lowers an endpoint's rate limit after a throttled request. For example, a limit of 10 requests
     * per second drops to 7. Each successful request then raises the limit slightly, until the endpoint throttles
     * again.
     *
     * <p>Throttling is costly, because it stops sending for at least a second. The drop is therefore large enough that
     * the limit takes a few seconds to climb back.
     */
    private static final double DECREASE_FACTOR = 0.7;

    private static final double INCREASE_PER_SUCCESS = 0.08;

    boolean breakerIsOpen() {
        return failures >= FAILURES_TO_OPEN;
    }

    /**
     * Returns whether the next trial request through an open circuit breaker should send the newest delivery rather
     * than the oldest. Trial requests alternate between the two. Otherwise, a few webhooks that the endpoint always
     * refuses could be chosen every time, and keep the breaker open.
     */
    boolean probesTheNewest() {
        return breakerIsOpen() && failures % 2 == 0;
    }

    /**
     * Returns how many more requests may be started for the endpoint. Three rules apply:
     *
     * <ul>
     *   <li>A failing endpoint gets fewer requests as its circuit breaker comes closer to opening.
     *   <li>An endpoint with an open circuit breaker gets one request at a time.
     *   <li>A rate-limited endpoint gets at most one second's worth of requests at a time.
     * </ul>
     */
    int capacity(int requestsInFlight) {
        int byBreaker = failures == 0 ? Integer.MAX_VALUE : Math.max(1, FAILURES_TO_OPEN - failures) - requestsInFlight;
        return rate > 0 ? (int) Math.min(byBreaker, Math.max(1, rate)) : byBreaker;
    }

    /**
     * Returns the interval between the starts of consecutive requests to the endpoint, or zero if it has no rate limit.
     */
    public Duration spacing() {
        return rate > 0 ? Durations.times(Duration.ofSeconds(1), 1 / rate) : Duration.ZERO;
    }

    /**
     * Returns a copy of this state with a new {@code waitUntil}, which leaves time for {@code requests} newly claimed
     * webhooks to start. For example, 4 requests at a rate limit of 8 per second need half a second. No process may
     * claim more webhooks for the endpoint during that time.
     */
    EndpointState afterClaiming(long requests, Instant now) {
        return new EndpointState(
                failures, failingSince, now.plus(spacing().multipliedBy(requests)), givenUp, reason, rate);
    }

    /**
     * Returns the endpoint's state after an attempt has ended with {@code outcome}. A success resets the count of
     * failures. So does a permanent rejection such as HTTP 410, because it shows that the endpoint is working.
     *
     * @param sentAtRate the endpoint's rate limit when the attempt was scheduled
     */
    EndpointState after(Outcome outcome, double sentAtRate, Instant now, WebhookSettings settings) {
        if (outcome.isSuccess() || outcome instanceof Outcome.Rejected) {
            double raised = rate == 0 || rate >= UNLIMITED_RATE_THRESHOLD ? 0 : rate + INCREASE_PER_SUCCESS;
            return new EndpointState(0, now, waitUntil, false, reason, raised);
        } else if (outcome instanceof Outcome.Failed failure) {
            int inARow = failures + 1;
            Duration wait = inARow < FAILURES_TO_OPEN ? Duration.ZERO : settings.capped(failure.retryAfter());
            return failing(inARow, wait, failure.reason(), rate, now, settings);
        } else if (outcome instanceof Outcome.Throttled refusal) {
            // All throttled requests within RATE_LIMIT_WINDOW of the first failure count as a single failure.
            Duration refusingFor = failingFor(now);
            int inARow = refusingFor.compareTo(RATE_LIMIT_WINDOW) < 0 ? Math.max(1, failures) : failures + 1;
            Duration wait = Collections.max(List.of(
                    Settlement.SHORTEST_THROTTLE,
                    settings.capped(refusal.retryAfter()),
                    Durations.min(MAX_OPEN_TIME, Durations.times(refusingFor, WAIT_PER_TIME_REFUSING))));
            return failing(inARow, wait, "HTTP " + refusal.status(), lowered(sentAtRate), now, settings);
        }
        return this;
    }

    /**
     * Returns the endpoint's state after a failed attempt. While the circuit breaker is open, the wait before the next
     * request roughly doubles with each failure. The doubling stops at {@link #MAX_OPEN_TIME}.
     *
     * @param atLeast the minimum wait before the next request
     */
    private EndpointState failing(
            int inARow, Duration atLeast, String why, double nextRate, Instant now, WebhookSettings settings) {
        Duration failingFor = failingFor(now);
        // An open breaker waits for as long as the endpoint has already been failing, which doubles the wait each time.
        Duration wait = inARow < FAILURES_TO_OPEN
                ? atLeast
                : Collections.max(
                        List.of(atLeast, settings.backoff().longestAfter(1), Durations.min(failingFor, MAX_OPEN_TIME)));
        boolean outlastedRetries =
                breakerIsOpen() && failingFor.compareTo(settings.backoff().span(settings.maxAttempts())) >= 0;
        return new EndpointState(
                inARow,
                now.minus(failingFor),
                wait.isZero() || waitUntil.isAfter(now.plus(wait)) ? waitUntil : now.plus(wait),
                givenUp || outlastedRetries,
                why,
                nextRate);
    }

    private Duration failingFor(Instant now) {
        return failures == 0 || failingSince.isAfter(now) ? Duration.ZERO : Duration.between(failingSince, now);
    }

    /**
     * Returns the endpoint's new rate limit after it has throttled a request, for example with HTTP 429. A series of
     * throttled requests lowers the limit only once.
     *
     * @param sentAtRate the rate limit that was in force when the request was scheduled, or 0 if there was none
     */
    private double lowered(double sentAtRate) {
        double lower = sentAtRate == 0 ? INITIAL_RATE : Math.max(MIN_RATE, sentAtRate * DECREASE_FACTOR);
        // Keep an existing limit if the previous request also failed or was throttled. Requests that were sent at the
        // same rate all give the same value of `lower`, so they lower the limit only once.
        return rate == 0 ? lower : failures > 0 ? rate : Math.min(rate, lower);
    }

    /**
     * Returns how long this process should wait for a rate-limited endpoint, or zero if it should not wait.
     *
     * <p>Waiting is worthwhile only for a short time after the endpoint starts to refuse requests. That time is
     * {@link #RATE_LIMIT_WINDOW}. If the next request is not allowed until later, the result is zero.
     */
    Duration remainingThrottleWait(Instant now) {
        boolean worthWaiting =
                rate > 0 && waitUntil.isAfter(now) && !waitUntil.isAfter(failingSince.plus(RATE_LIMIT_WINDOW));
        return worthWaiting ? Duration.between(now, waitUntil) : Duration.ZERO;
    }

    /**
     * Returns whether the endpoint has no failures, no rate limit and no remaining wait. Such an endpoint needs no row
     * in {@code ingest_gc.endpoint}.
     */
    boolean isHealthyAt(Instant now) {
        return failures == 0 && rate == 0 && !waitUntil.isAfter(now);
    }
}
