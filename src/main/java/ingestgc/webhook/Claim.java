package ingestgc.webhook;

import java.util.UUID;

/**
 * The right to make one attempt, with the URL and secret that Agentset had when it was granted.
 *
 * @param token the fencing token: a failure is stored only while the delivery still has it
 * @param attempt its number, which no receiver sees twice for one delivery
 * @param attemptsUsed how many attempts of the current allowance are spent, this one included
 * @param probe whether it tests an endpoint whose circuit breaker is open
 * @param parkReason if not empty, the delivery was parked for this reason, and not claimed
 */
record Claim(
        long delivery,
        UUID token,
        String endpoint,
        String event,
        int generation,
        int attempt,
        int attemptsUsed,
        boolean probe,
        String url,
        String secret,
        String body,
        int bytes,
        String parkReason) {

    @Override
    public String toString() {
        return "attempt " + attempt + " of delivery " + delivery + " to endpoint " + endpoint;
    }
}
