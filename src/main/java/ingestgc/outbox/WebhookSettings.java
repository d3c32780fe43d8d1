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
 * @param handover Agentset's task API, if webhooks are handed over to it, or empty if they are sent directly
 * @param maxAttempts the maximum number of attempts for a delivery, including the first
 * @param firstWait the time to wait after the first failed attempt
 * @param linger the maximum time for which a one-shot command waits for a retry to become due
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
     * The maximum time between claiming a delivery and starting its request. It allows for committing the claim and for
     * waiting on the endpoint's rate limit. A request that has not started within this time is not sent.
     */
    public static final Duration TIME_TO_START = Duration.ofSeconds(10);

    /**
     * Returns the schedule of waits between attempts. It follows Agentset's own retry schedule, which customers already
     * expect.
     */
    Backoff backoff() {
        return new Backoff(firstWait, 12, Duration.ofHours(24));
    }

    /** Returns the wait that a receiver asked for, limited to the longest wait in the retry schedule. */
    Duration capped(Duration asked) {
        return Durations.min(asked, backoff().cap());
    }

    /**
     * Returns the time after which a claim on a delivery expires. It covers the time to start the request, the
     * request's timeout, and a margin for storing the result.
     */
    public Duration claimLifetime() {
        return TIME_TO_START.plus(timeout).plusSeconds(5);
    }
}
