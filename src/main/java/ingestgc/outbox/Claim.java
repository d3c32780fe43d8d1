package ingestgc.outbox;

import ingestgc.sender.Message;
import java.util.UUID;

/**
 * The right to make one attempt.
 *
 * @param token the fencing token: a failure is stored only while the delivery still has it
 * @param attemptsUsed how many attempts of the current allowance are spent, this one included
 * @param endpointState as it was when the claim was made
 * @param bytes the memory that the message takes
 */
public record Claim(
        long delivery, UUID token, int attemptsUsed, EndpointState endpointState, int bytes, Message message) {
    public String endpoint() {
        return message.endpoint();
    }

    /** Whether it tests an endpoint whose circuit breaker is open. */
    boolean isProbe() {
        return endpointState.breakerIsOpen();
    }
}
