package ingestgc.webhook;

import java.time.Duration;

/** How one attempt ended. A status of 0 means that no response came. No reason quotes the URL or the receiver. */
sealed interface Outcome {
    record Delivered(int status) implements Outcome {}

    /** May heal by waiting, though not before {@code retryAfter}. */
    record Failed(int status, String reason, Duration retryAfter) implements Outcome {
        Failed(String reason) {
            this(0, reason, Duration.ZERO);
        }
    }

    /** Cannot heal by waiting. */
    record Rejected(int status, String reason) implements Outcome {}

    /** A reused connection turned out dead before any response. That says nothing about the endpoint. */
    record Stale() implements Outcome {}

    /** We stopped before the receiver answered. That says nothing about the endpoint. */
    record Abandoned() implements Outcome {}
}
