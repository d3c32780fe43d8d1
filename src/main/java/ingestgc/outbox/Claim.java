package ingestgc.outbox;

import ingestgc.sender.Message;
import java.time.Instant;
import java.util.UUID;

/**
 * The right to make one attempt, until {@code expiresAt}.
 *
 * @param token the fencing token: a failure is stored only while the delivery still has it
 * @param attempt its number, which no receiver sees twice for one delivery
 * @param attemptsUsed how many attempts of the current allowance are spent, this one included
 * @param probe whether it tests an endpoint whose circuit breaker is open
 * @param dueAt when the delivery had fallen due
 * @param parkReason if not empty, the delivery was parked for this reason, and not claimed
 */
public record Claim(
        long delivery,
        UUID token,
        String endpoint,
        String event,
        int generation,
        int attempt,
        int attemptsUsed,
        boolean probe,
        Instant dueAt,
        Instant expiresAt,
        String url,
        String secret,
        String body,
        int bytes,
        String parkReason) {
    public Message message() {
        return new Message(endpoint, event, generation, attempt, url, secret, body);
    }

    @Override
    public String toString() {
        return message().toString();
    }
}
