package ingestgc.sender;

import java.time.Duration;

/**
 * The result of one attempt to send a webhook. A {@code status} is an HTTP status code, or 0 if no response was
 * received. A {@code reason} never quotes the URL or the text of the receiver's response.
 */
public sealed interface Outcome {
    record Delivered(int status) implements Outcome {}

    /** Agentset's task API accepted the webhook, and started the task run whose id is {@code run}. */
    record HandedOver(String run) implements Outcome {}

    /**
     * The attempt failed, but a later attempt may succeed.
     *
     * @param retryAfter the minimum time to wait before the next attempt
     * @param connected whether a connection was made; if not, the request cannot have reached the receiver
     */
    record Failed(int status, String reason, Duration retryAfter, boolean connected) implements Outcome {
        public Failed(int status, String reason, Duration retryAfter) {
            this(status, reason, retryAfter, true);
        }

        public Failed(String reason, boolean connected) {
            this(0, reason, Duration.ZERO, connected);
        }
    }

    /**
     * The endpoint asked for requests to be sent more slowly, with HTTP 429, or with 503 and {@code Retry-After}. This
     * affects all deliveries to the endpoint.
     */
    record Throttled(int status, Duration retryAfter) implements Outcome {}

    /**
     * The attempt failed permanently, as with an invalid URL or HTTP 410. A retry cannot succeed until the cause has
     * been corrected.
     */
    record Rejected(int status, String reason) implements Outcome {}

    /**
     * The request was sent on a reused connection, which closed before any response arrived. This does not count as a
     * failure of the endpoint.
     */
    record Stale() implements Outcome {}

    /**
     * This process aborted the request before the response arrived, because it was shutting down or had run out of
     * time. This does not count as a failure of the endpoint.
     */
    record Abandoned() implements Outcome {}

    /**
     * Agentset's task API did not accept the webhook, or did not confirm that it had. The delivery remains pending.
     *
     * @param mayHaveArrived whether the API may nevertheless have started the task
     */
    record Deferred(String reason, boolean mayHaveArrived) implements Outcome {}

    /**
     * The request was never sent. There are three possible reasons:
     *
     * <ul>
     *   <li>The endpoint had just throttled another request.
     *   <li>The process was stopping.
     *   <li>The request was too late to start. A process reserves each webhook for a limited time, and too little of
     *       that time was left.
     * </ul>
     */
    record NotStarted() implements Outcome {}

    default boolean isSuccess() {
        return this instanceof Delivered || this instanceof HandedOver;
    }
}
