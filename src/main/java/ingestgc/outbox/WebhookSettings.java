package ingestgc.outbox;

import ingestgc.sender.AddressPolicy;
import ingestgc.sender.TaskApi;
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

    /** The most requests that one process has out to a customer's server. */
    public static final int REQUESTS_PER_ENDPOINT = 8;

    /**
     * A claim gives this long for its own COMMIT and for an endpoint's rate limit. A request that is later is not
     * started.
     */
    public static final Duration TIME_TO_START = Duration.ofSeconds(10);

    /** Agentset's own schedule, which customers already know. */
    Backoff backoff() {
        return new Backoff(firstWait, 12, Duration.ofHours(24));
    }

    /** A wait that a receiver asked for, within the cap of the schedule. */
    Duration capped(Duration asked) {
        return Durations.min(asked, backoff().cap());
    }

    /** A claim outlasts its request by enough time to settle it. */
    public Duration claimLifetime() {
        return TIME_TO_START.plus(timeout).plusSeconds(5);
    }
}
