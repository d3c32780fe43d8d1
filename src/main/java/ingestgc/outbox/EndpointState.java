package ingestgc.outbox;

import ingestgc.sender.Outcome;
import ingestgc.time.Durations;
import java.time.Duration;
import java.time.Instant;
import java.util.List;

/**
 * An endpoint's circuit breaker and rate limit, which all processes share. {@link #after} is their whole policy.
 *
 * @param failures the failed attempts in a row
 * @param waitUntil nothing is sent to it before this time
 * @param givenUp whether it has failed for the whole retry schedule
 * @param reason of its latest failure
 * @param rate the most requests a second since it asked us to slow down, or 0 for no limit
 */
public record EndpointState(
        int failures, Instant failingSince, Instant waitUntil, boolean givenUp, String reason, double rate) {
    public static final EndpointState HEALTHY = new EndpointState(0, Instant.EPOCH, Instant.EPOCH, false, "", 0);

    /** The most requests in a round. */
    public static final int ROUND = 8;

    /** Two full rounds, so that a few bad bodies do not open the breaker, and a dead endpoint does after two timeouts. */
    static final int FAILURES_TO_OPEN = 2 * ROUND;

    /** The longest that a breaker stays open before a probe. It is short enough that every hourly run sends one. */
    private static final Duration LONGEST_OPEN = Duration.ofMinutes(30);

    private static final double FIRST_RATE = 8;
    private static final double LOWEST_RATE = 0.5;
    private static final double RATE_THAT_IS_NO_LIMIT = 1_000;

    /** A refusal costs at least a second, so the rate stays a few seconds below the last one that was refused. */
    private static final double DECREASE_FACTOR = 0.7;

    private static final double INCREASE_PER_SUCCESS = 0.08;

    public boolean breakerIsOpen() {
        return failures >= FAILURES_TO_OPEN;
    }

    /** Whether only one process at a time may give it a round. */
    public boolean isRestricted() {
        return breakerIsOpen() || rate > 0;
    }

    /** A failing endpoint gets no more requests than open its breaker, and then one probe. A limited one gets a second's worth. */
    public int roundSize() {
        return (int) Math.max(1, Math.min(Math.min(ROUND, FAILURES_TO_OPEN - failures), rate > 0 ? rate : ROUND));
    }

    /** The time between two requests of a round. */
    public Duration spacing() {
        return rate > 0 ? Durations.times(Duration.ofSeconds(1), 1 / rate) : Duration.ZERO;
    }

    /**
     * The state after a round. A success, or a rejection such as 410, shows that the endpoint works. An open breaker waits as
     * long as the endpoint has been failing, so the time doubles at each probe.
     */
    public EndpointState after(List<Outcome> round, Instant now, WebhookSettings settings) {
        int answered = 0;
        int failed = 0;
        boolean throttled = false;
        String lastReason = reason;
        Duration wait = Duration.ZERO;
        Duration waitIfOpen = settings.backoff().longestAfter(1);
        for (Outcome outcome : round) {
            if (outcome.isSuccess() || outcome instanceof Outcome.Rejected) {
                answered++;
            } else if (outcome instanceof Outcome.Failed failure) {
                failed++;
                lastReason = failure.reason();
                waitIfOpen = Durations.max(waitIfOpen, settings.capped(failure.retryAfter()));
            } else if (outcome instanceof Outcome.Throttled refusal) {
                failed++;
                throttled = true;
                lastReason = "HTTP " + refusal.status();
                wait = Durations.max(
                        wait, Durations.max(Settlement.SHORTEST_THROTTLE, settings.capped(refusal.retryAfter())));
            }
        }

        int inARow = answered > 0 ? 0 : failures + failed;
        Instant since = answered > 0 || failures == 0 || failingSince.isAfter(now) ? now : failingSince;
        Duration failingFor = Duration.between(since, now);
        if (failed > 0 && inARow >= FAILURES_TO_OPEN) {
            wait = Durations.max(wait, Durations.max(waitIfOpen, Durations.min(failingFor, LONGEST_OPEN)));
        }
        boolean outlastedRetries = breakerIsOpen()
                && failed > 0
                && failingFor.compareTo(settings.backoff().span(settings.maxAttempts())) >= 0;
        return new EndpointState(
                inARow,
                since,
                wait.isZero() || waitUntil.isAfter(now.plus(wait)) ? waitUntil : now.plus(wait),
                answered == 0 && (givenUp || outlastedRetries),
                lastReason,
                nextRate(throttled, answered));
    }

    private double nextRate(boolean throttled, int answered) {
        if (throttled) {
            return rate == 0 ? FIRST_RATE : Math.max(LOWEST_RATE, rate * DECREASE_FACTOR);
        }
        return rate == 0 || rate >= RATE_THAT_IS_NO_LIMIT ? 0 : rate + answered * INCREASE_PER_SUCCESS;
    }

    /** Whether it needs no row in {@code ingest_gc.endpoint}. */
    boolean isHealthyAt(Instant now) {
        return failures == 0 && rate == 0 && !waitUntil.isAfter(now);
    }

    EndpointState withoutWait() {
        return new EndpointState(failures, failingSince, Instant.EPOCH, givenUp, reason, rate);
    }
}
