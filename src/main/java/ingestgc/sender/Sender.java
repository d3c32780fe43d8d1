package ingestgc.sender;

import ingestgc.time.TokenBucket;

/** Sends webhooks, either directly to the customer's endpoint or through Agentset's {@code send-webhook} task. */
public interface Sender extends AutoCloseable {
    /**
     * Makes one attempt to send {@code message}, and returns the outcome. This method is called concurrently from many
     * threads.
     */
    Outcome send(Message message);

    /**
     * Returns the rate limiter that callers must obey when passing webhooks to this sender. By default there is no
     * limit.
     */
    default TokenBucket rateLimit() {
        return TokenBucket.UNLIMITED;
    }

    /** Aborts the requests in flight. */
    @Override
    void close();
}
