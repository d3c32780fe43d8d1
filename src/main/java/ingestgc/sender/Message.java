package ingestgc.sender;

/**
 * One attempt at one webhook, with the URL and secret that Agentset had when it was claimed.
 *
 * @param generation rises when an operator has it sent again
 */
public record Message(
        String endpoint, String event, int generation, int attempt, String url, String secret, String body) {
    /** The URL, the secret and the body must reach no log. */
    @Override
    public String toString() {
        return "attempt " + attempt + " of event " + event + " to endpoint " + endpoint;
    }
}
