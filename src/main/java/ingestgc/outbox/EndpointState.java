package ingestgc.outbox;

import ingestgc.sender.Outcome;
import ingestgc.time.Durations;
import java.time.Duration;
import java.time.Instant;
import java.util.Collections;
import java.util.List;

/**
 * An endpoint's circuit breaker and rate limit, which all processes share. {@link #after} is their whole policy.
 *
 * @param failures the failed attempts in a row
 * @param waitUntil nothing is claimed for it before this time
 * @param givenUp whether it has failed for the whole retry schedule
 * @param reason of its latest failure
 * @param rate the most requests a second since it asked us to slow down, or 0 for no limit
 */
public record EndpointState(
        int failures, Instant failingSince, Instant waitUntil, boolean givenUp, String reason, double rate) {
    public static final EndpointState HEALTHY = new EndpointState(0, Instant.EPOCH, Instant.EPOCH, false, "", 0);

    /**
     * Twice the requests that it gets at a time, so that a few bad bodies do not open the breaker, and a dead endpoint
     * does after two timeouts.
     */
    static final int FAILURES_TO_OPEN = 2 * WebhookSettings.REQUESTS_PER_ENDPOINT;

    /** A rate-limited endpoint may refuse everything for this long, and still counts as working. */
    public static final Duration RATE_LIMIT_WINDOW = Duration.ofSeconds(150);

    /** The longest that a breaker stays open before a probe. It is short enough that every hourly run sends one. */
    private static final Duration MAX_OPEN_TIME = Duration.ofMinutes(30);

    /**
     * An endpoint that refuses waits for this share of the time that it has been refusing, which is the most that it
     * can lose.
     */
    private static final double WAIT_PER_TIME_REFUSING = 0.2;

    private static final double INITIAL_RATE = 8;
    private static final double MIN_RATE = 0.5;
    private static final double UNLIMITED_RATE_THRESHOLD = 1_000;

    /** A refusal costs at least a second, so the rate stays a few seconds below the last one that was refused. */
    private static final double DECREASE_FACTOR = 0.7;

    private static final double INCREASE_PER_SUCCESS = 0.08;

    boolean breakerIsOpen() {
        return failures >= FAILURES_TO_OPEN;
    }

    /**
     * Probes take the oldest and the newest delivery by turns, so that refused bodies at either end cannot keep the
     * breaker open.
     */
    boolean probesTheNewest() {
        return breakerIsOpen() && failures % 2 == 0;
    }

    /**
     * How many deliveries may be claimed for it beside the requests that are out. A failing endpoint gets no more than
     * open its breaker, and then one probe. A rate-limited one gets a second's worth at a time.
     */
    int capacity(int requestsInFlight) {
        int byBreaker = failures == 0 ? Integer.MAX_VALUE : Math.max(1, FAILURES_TO_OPEN - failures) - requestsInFlight;
        return rate > 0 ? (int) Math.min(byBreaker, Math.max(1, rate)) : byBreaker;
    }

    /** The time between the starts of two requests. */
    public Duration spacing() {
        return rate > 0 ? Durations.times(Duration.ofSeconds(1), 1 / rate) : Duration.ZERO;
    }

    /** Nothing more is claimed, by any process, until the last of these requests has had its time to start. */
    EndpointState afterClaiming(long requests, Instant now) {
        return new EndpointState(
                failures, failingSince, now.plus(spacing().multipliedBy(requests)), givenUp, reason, rate);
    }

    /**
     * The state after one answer. A success, or a rejection such as 410, shows that the endpoint works.
     *
     * @param sentAtRate the endpoint's rate when the request was claimed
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
            // All refusals within one window count as one failure.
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

    /** An open breaker waits as long as the endpoint has been failing, so the time doubles at each probe. */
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

    /** Only the first refusal after a success lowers the rate, and requests that were sent together lower it once. */
    private double lowered(double sentAtRate) {
        double lower = sentAtRate == 0 ? INITIAL_RATE : Math.max(MIN_RATE, sentAtRate * DECREASE_FACTOR);
        return rate == 0 ? lower : failures > 0 ? rate : Math.min(rate, lower);
    }

    /**
     * The rest of a rate-limited endpoint's wait, if that ends within the window since it last accepted anything.
     * Otherwise zero.
     */
    Duration worthWaitingAt(Instant now) {
        boolean worthWaiting =
                rate > 0 && waitUntil.isAfter(now) && !waitUntil.isAfter(failingSince.plus(RATE_LIMIT_WINDOW));
        return worthWaiting ? Duration.between(now, waitUntil) : Duration.ZERO;
    }

    /** Whether it needs no row in {@code ingest_gc.endpoint}. */
    boolean isHealthyAt(Instant now) {
        return failures == 0 && rate == 0 && !waitUntil.isAfter(now);
    }
}
