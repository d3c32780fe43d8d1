package ingestgc.outbox;

import ingestgc.sender.Message;
import java.util.UUID;

/**
 * A time-limited reservation of a webhook delivery, which allows this process to make one attempt to send it.
 *
 * @param token the fencing token; a failed attempt updates the delivery only if the delivery's row still has this token
 * @param attemptsUsed the number of attempts that count towards {@code webhook-max-attempts}, including this attempt
 * @param endpointState the state of the endpoint when the claim was made
 * @param bytes the size of the message's body, URL and secret
 */
public record Claim(
        long delivery, UUID token, int attemptsUsed, EndpointState endpointState, int bytes, Message message) {
    public String endpoint() {
        return message.endpoint();
    }

    /**
     * Returns whether this attempt is a probe, that is, a trial request to an endpoint whose circuit breaker is open.
     */
    boolean isProbe() {
        return endpointState.breakerIsOpen();
    }
}
