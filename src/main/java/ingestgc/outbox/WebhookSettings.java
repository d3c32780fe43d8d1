package ingestgc.outbox;

import ingestgc.sender.AddressPolicy;
import ingestgc.sender.TaskApi;
import ingestgc.time.Backoff;
import ingestgc.time.Durations;
import java.time.Duration;
import java.util.Optional;

/**
 * The settings that control how webhooks are sent.
 *
 * @param enabled whether webhooks are queued and sent at all
 * @param handover the Agentset task API through which to send webhooks, or empty to send them directly
 * @param maxAttempts the maximum number of attempts for a delivery, including the first
 * @param firstWait the time to wait after the first failed attempt
 * @param linger the maximum time for which a command that is about to exit waits for a retry to become due
 */
public record WebhookSettings(
        boolean enabled,
        Optional<TaskApi> handover,
        Duration timeout,
        int maxAttempts,
        Duration firstWait,
        Duration linger,
        AddressPolicy addresses) {

    /** The maximum number of concurrent requests from one process to one customer endpoint. */
    public static final int REQUESTS_PER_ENDPOINT = 8;

    /**
     * The maximum time between reserving a webhook delivery in the database and starting its HTTP request. It allows
     * time to commit the reservation and to wait for the endpoint's rate limit. A request that has not started within
     * this time is not sent.
     */
    public static final Duration TIME_TO_START = Duration.ofSeconds(10);

    /**
     * Returns the schedule of waits between attempts. It follows Agentset's own retry schedule, which customers already
     * expect.
     */
    Backoff backoff() {
        return new Backoff(firstWait, 12, Duration.ofHours(24));
    }

    /**
     * Returns the wait that an endpoint asked for in its {@code Retry-After} header, limited to the longest wait in the
     * retry schedule.
     */
    Duration capped(Duration asked) {
        return Durations.min(asked, backoff().cap());
    }

    /**
     * Returns how long a webhook delivery stays reserved for the process that is sending it. This covers the time to
     * start the request, the request's timeout, and a margin for storing the result.
     */
    public Duration claimLifetime() {
        return TIME_TO_START.plus(timeout).plusSeconds(5);
    }
}
