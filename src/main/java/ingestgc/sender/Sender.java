package ingestgc.sender;

import ingestgc.time.TokenBucket;

/** Takes a webhook to its receiver: directly, or by way of Agentset's own task. */
public interface Sender extends AutoCloseable {
    /** Makes one attempt. Many threads call it at once. */
    Outcome send(Message message);

    /** The limit on how quickly deliveries may be claimed for it. */
    default TokenBucket rateLimit() {
        return TokenBucket.UNLIMITED;
    }

    /** Cuts off the attempts in flight. */
    @Override
    void close();
}
