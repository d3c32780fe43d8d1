package ingestgc.webhook;

import ingestgc.time.Backoff;
import ingestgc.time.Durations;
import java.time.Duration;
import java.util.Optional;

/**
 * How webhooks are sent.
 *
 * @param enabled if not, nothing is queued and nothing is sent
 * @param handover where deliveries are handed over, if they are not sent directly
 * @param maxAttempts includes the first
 * @param firstWait the wait after the first failure
 * @param linger how long a one-shot command stays for a retry
 */
public record WebhookSettings(
        boolean enabled,
        Optional<TaskApi> handover,
        Duration timeout,
        int maxAttempts,
        Duration firstWait,
        Duration linger,
        AddressPolicy addresses) {

    /** Agentset's own schedule, which customers already know. */
    Backoff backoff() {
        return new Backoff(firstWait, 12, Duration.ofHours(24));
    }

    /** A wait that a receiver asked for, within the cap of the schedule. */
    Duration capped(Duration asked) {
        return Durations.min(asked, backoff().cap());
    }

    /** A claim outlasts its send by enough time to settle it. */
    Duration claimLifetime() {
        return timeout.plusSeconds(5);
    }
}
