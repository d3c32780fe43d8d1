package ingestgc.webhook;

import ingestgc.time.Backoff;
import java.time.Duration;

/**
 * How webhooks are sent.
 *
 * @param enabled if not, nothing is queued and nothing is sent
 * @param maxAttempts includes the first
 * @param firstWait the wait after the first failure
 * @param linger how long a one-shot command stays for a retry
 */
public record WebhookSettings(
        boolean enabled,
        Duration timeout,
        int maxAttempts,
        Duration firstWait,
        Duration linger,
        AddressPolicy addresses) {

    /** The host's own schedule, which customers already know. */
    Backoff backoff() {
        return new Backoff(firstWait, 12, Duration.ofHours(24));
    }

    /** A claim outlasts its send by enough time to settle it. */
    Duration claim() {
        return timeout.plusSeconds(5);
    }
}
