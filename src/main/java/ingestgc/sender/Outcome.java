package ingestgc.sender;

import java.time.Duration;

/** How one attempt ended. A status of 0 means that no response came. No reason quotes the URL or the receiver. */
public sealed interface Outcome {
    record Delivered(int status) implements Outcome {}

    /** Agentset's task API accepted it, and started this run. */
    record HandedOver(String run) implements Outcome {}

    /**
     * A later attempt may succeed, though not before {@code retryAfter}.
     *
     * @param connected false if no connection was made, so that the request cannot have arrived
     */
    record Failed(int status, String reason, Duration retryAfter, boolean connected) implements Outcome {
        public Failed(int status, String reason, Duration retryAfter) {
            this(status, reason, retryAfter, true);
        }

        public Failed(String reason, boolean connected) {
            this(0, reason, Duration.ZERO, connected);
        }
    }

    /** The endpoint asked us to slow down, which applies to all its deliveries. */
    record Throttled(int status, Duration retryAfter) implements Outcome {}

    /** No later attempt can succeed unless somebody changes something. */
    record Rejected(int status, String reason) implements Outcome {}

    /** A reused connection turned out to be dead before any response. That says nothing about the endpoint. */
    record Stale() implements Outcome {}

    /** We stopped before the receiver answered. That says nothing about the endpoint. */
    record Abandoned() implements Outcome {}

    /**
     * Agentset's task API did not take it, or did not say that it had.
     *
     * @param mayHaveArrived whether the API may have started the task nevertheless
     */
    record Deferred(String reason, boolean mayHaveArrived) implements Outcome {}

    /**
     * No request was made, because the endpoint had just refused another, the process was stopping, or its claim was
     * about to expire.
     */
    record NotStarted() implements Outcome {}

    default boolean isSuccess() {
        return this instanceof Delivered || this instanceof HandedOver;
    }
}
