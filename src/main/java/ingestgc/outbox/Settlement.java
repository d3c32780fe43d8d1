package ingestgc.outbox;

import ingestgc.sender.Outcome;
import ingestgc.sender.Outcome.Deferred;
import ingestgc.sender.Outcome.Delivered;
import ingestgc.sender.Outcome.Failed;
import ingestgc.sender.Outcome.HandedOver;
import ingestgc.sender.Outcome.Rejected;
import ingestgc.sender.Outcome.Throttled;
import ingestgc.time.Durations;
import java.time.Duration;

/**
 * The changes to store for a webhook delivery after an attempt to send it. The retry policy is implemented in
 * {@link #of}, which decides on these changes.
 *
 * @param outcome a label that describes how the attempt ended, such as "delivered" or "rejected"
 * @param state the delivery's next state
 * @param retryIn the time until the delivery is due again, if it remains pending
 * @param uncounted whether the attempt is excluded from the count towards {@code webhook-max-attempts}
 */
public record Settlement(
        Attempt attempt,
        String outcome,
        int status,
        DeliveryState state,
        String reason,
        Duration retryIn,
        boolean uncounted) {

    /**
     * The minimum time to wait before sending again to an endpoint that has throttled a request, for example with HTTP
     * 429.
     */
    static final Duration SHORTEST_THROTTLE = Duration.ofSeconds(1);

    public static Settlement of(Attempt attempt, WebhookSettings settings) {
        Outcome outcome = attempt.outcome();
        Claim claim = attempt.claim();
        Duration none = Duration.ZERO;
        DeliveryState afterFailure =
                claim.attemptsUsed() < settings.maxAttempts() ? DeliveryState.PENDING : DeliveryState.PARKED;
        if (outcome instanceof Delivered delivered) {
            return new Settlement(attempt, "delivered", delivered.status(), DeliveryState.DELIVERED, "", none, false);
        } else if (outcome instanceof HandedOver) {
            return new Settlement(attempt, "handed-over", 0, DeliveryState.HANDED_OVER, "", none, false);
        } else if (outcome instanceof Rejected rejected) {
            return new Settlement(
                    attempt, "rejected", rejected.status(), DeliveryState.PARKED, rejected.reason(), none, false);
        } else if (outcome instanceof Failed failed) {
            Duration wait =
                    Durations.max(settings.backoff().after(claim.attemptsUsed()), settings.capped(failed.retryAfter()));
            return new Settlement(
                    attempt,
                    failed.connected() ? "failed" : "unreachable",
                    failed.status(),
                    afterFailure,
                    failed.reason(),
                    wait,
                    false);
        } else if (outcome instanceof Throttled throttled) {
            // A throttled request does not normally use up an attempt. The exception is a probe (a trial request
            // through an open circuit breaker): the endpoint is accepting nothing, so this counts as a normal failure.
            Duration shortest = claim.isProbe() ? settings.backoff().after(claim.attemptsUsed()) : SHORTEST_THROTTLE;
            return new Settlement(
                    attempt,
                    "failed",
                    throttled.status(),
                    claim.isProbe() ? afterFailure : DeliveryState.PENDING,
                    "HTTP " + throttled.status(),
                    Durations.max(shortest, settings.capped(throttled.retryAfter())),
                    !claim.isProbe());
        } else if (outcome instanceof Deferred deferred) {
            return new Settlement(attempt, "unknown", 0, DeliveryState.PENDING, deferred.reason(), none, true);
        } else if (outcome instanceof Outcome.NotStarted) {
            return new Settlement(attempt, "", 0, DeliveryState.PENDING, "", none, true);
        }
        boolean stale = outcome instanceof Outcome.Stale;
        boolean uncounted = stale || settings.handover().isPresent();
        return new Settlement(
                attempt,
                "unknown",
                0,
                uncounted ? DeliveryState.PENDING : afterFailure,
                stale ? "the receiver had closed the connection" : "stopped before the response arrived",
                none,
                uncounted);
    }

    public Claim claim() {
        return attempt.claim();
    }

    /**
     * Returns true if the webhook definitely did not reach the endpoint, and the attempt should be undone. An undone
     * attempt is not recorded. The delivery becomes due again immediately, and any process may send it.
     */
    public boolean undoesClaim() {
        return (attempt.outcome() instanceof Deferred deferred && !deferred.mayHaveArrived())
                || attempt.outcome() instanceof Outcome.NotStarted;
    }
}
