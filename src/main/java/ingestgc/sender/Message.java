package ingestgc.sender;

/**
 * The data for one attempt to send a webhook. The URL and the secret were read from Agentset's tables when the delivery
 * was taken from the outbox.
 *
 * @param generation a counter that increases when an operator resends a webhook, either after it was sent or after its
 *     retries stopped. Agentset ignores duplicates when it sends webhooks on behalf of ingest-gc. The new value tells
 *     Agentset that the resent webhook is not a duplicate.
 */
public record Message(
        String endpoint, String event, int generation, int attempt, String url, String secret, String body) {
    /** Returns a description that omits the URL, the secret and the body, which must never be logged. */
    @Override
    public String toString() {
        return "attempt " + attempt + " of event " + event + " to endpoint " + endpoint;
    }
}
