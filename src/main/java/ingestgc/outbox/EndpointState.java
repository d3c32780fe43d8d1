package ingestgc.outbox;

import ingestgc.sender.Outcome;
import ingestgc.time.Durations;
import java.time.Duration;
import java.time.Instant;
import java.util.Collections;
import java.util.List;

/**
 * The state of a webhook endpoint's circuit breaker and rate limit, which all processes share through the database.
 * {@link #after} defines how each response changes this state.
 *
 * @param failures the number of consecutive failed attempts
 * @param waitUntil the time before which no process may take further deliveries to send to the endpoint
 * @param givenUp whether the endpoint has failed for the whole retry schedule
 * @param reason the reason for the latest failure
 * @param rate the maximum number of requests per second, or 0 for no limit; a limit is set when the endpoint throttles
 *     a request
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
     * The time for which a webhook endpoint may throttle every request, for example with HTTP 429, before further
     * throttled requests count as failures towards opening its circuit breaker.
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
     * The factor by which an endpoint's rate limit is multiplied when the endpoint throttles a request. Each success
     * then raises the limit slightly. The factor is low enough that the limit takes a few seconds to return to the rate
     * that was refused. A faster return would be costly, because each throttled request stops sending for at least a
     * second.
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
     * Returns the number of requests that may be started for the endpoint, in addition to those in flight. A failing
     * endpoint is allowed only as many requests as would open its circuit breaker if they all failed, and one at a time
     * once the breaker is open. A rate-limited endpoint gets at most one second's worth of requests at a time.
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
     * Returns the state of a rate-limited endpoint after {@code requests} more requests have been scheduled for it,
     * evenly spaced at its rate. The new state prevents any process from scheduling more until the last of those
     * requests is due to start.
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
     * Returns the endpoint's state after a failed attempt, in which the next request is delayed by at least
     * {@code atLeast}. If the circuit breaker is open, the delay equals the time for which the endpoint has been
     * failing, up to {@link #MAX_OPEN_TIME}. Each delay adds to that time, so the delay doubles with each failed trial
     * request.
     */
    private EndpointState failing(
            int inARow, Duration atLeast, String why, double nextRate, Instant now, WebhookSettings settings) {
        Duration failingFor = failingFor(now);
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
     * Returns the endpoint's rate limit after it has throttled a request that was sent at {@code sentAtRate}. An
     * existing limit is lowered only if the endpoint's previous response was not a failure. Several throttled requests
     * that were sent at the same rate lower the limit only once.
     */
    private double lowered(double sentAtRate) {
        double lower = sentAtRate == 0 ? INITIAL_RATE : Math.max(MIN_RATE, sentAtRate * DECREASE_FACTOR);
        return rate == 0 ? lower : failures > 0 ? rate : Math.min(rate, lower);
    }

    /**
     * Returns the time until a rate-limited endpoint may be sent requests again, or zero if it need not wait or is not
     * worth waiting for. An endpoint is not worth waiting for if its wait ends more than {@link #RATE_LIMIT_WINDOW}
     * after it stopped accepting requests.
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
