package ingestgc.webhook;

import ingestgc.time.TokenBucket;

/** Takes a claimed delivery to its receiver: directly, or by way of Agentset's own task. */
interface Sender extends AutoCloseable {
    /** Makes one attempt. Many threads call it at once. */
    Outcome send(Claim claim);

    /** The limit on how quickly deliveries may be claimed for it. */
    default TokenBucket rateLimit() {
        return TokenBucket.UNLIMITED;
    }

    /** Cuts off the attempts in flight. */
    @Override
    void close();
}
