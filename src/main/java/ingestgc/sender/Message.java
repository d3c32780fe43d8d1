package ingestgc.sender;

/**
 * The data for one attempt to send a webhook. The URL and the secret are those that Agentset had stored for the
 * endpoint when the delivery was taken from the outbox.
 *
 * @param generation a counter that is incremented when an operator resends a webhook that was already sent or was given
 *     up on, so that Agentset's task API does not ignore it as a duplicate
 */
public record Message(
        String endpoint, String event, int generation, int attempt, String url, String secret, String body) {
    /** Returns a description that omits the URL, the secret and the body, which must never be logged. */
    @Override
    public String toString() {
        return "attempt " + attempt + " of event " + event + " to endpoint " + endpoint;
    }
}
