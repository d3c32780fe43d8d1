package ingestgc.dispatch;

import ingestgc.outbox.DeliveryState;
import ingestgc.outbox.Settlement;
import ingestgc.sender.Outcome;
import java.util.EnumMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Counts and logs the outcomes of webhook deliveries. Deliveries with the same endpoint, state and reason are combined
 * into one log line, which is written by {@link #flush}.
 */
public final class DeliveryLog {
    private static final Logger LOG = LoggerFactory.getLogger(DeliveryLog.class);

    private record Line(String endpoint, DeliveryState state, String reason) {}

    private final Map<Line, Integer> unlogged = new LinkedHashMap<>();
    private final Map<DeliveryState, Long> entered = new EnumMap<>(DeliveryState.class);
    private long deferred;
    private long handoverFailedAt;
    private Optional<String> handoverFailure = Optional.empty();

    public synchronized DeliveryCounts counts() {
        return new DeliveryCounts(
                count(DeliveryState.DELIVERED),
                count(DeliveryState.HANDED_OVER),
                count(DeliveryState.PENDING),
                deferred,
                count(DeliveryState.PARKED),
                count(DeliveryState.CANCELLED));
    }

    private long count(DeliveryState state) {
        return entered.getOrDefault(state, 0L);
    }

    /**
     * Returns the error message if sending webhooks through Agentset's task API is currently failing, or empty
     * otherwise. Unlike a failure of a customer's endpoint, this counts as a failure of ingest-gc itself.
     */
    public synchronized Optional<String> handoverFailure() {
        return handoverFailure;
    }

    synchronized void add(List<Settlement> settlements) {
        for (Settlement one : settlements) {
            if (one.attempt().outcome() instanceof Outcome.Deferred) {
                deferred++;
                handoverFailedAt = one.attempt().endedAt();
                handoverFailure = Optional.of("webhooks were not handed over, and stay pending: " + one.reason());
                LOG.warn("a webhook was not handed over, and stays pending: {}", one.reason());
            } else if (!one.undoesClaim()) {
                add(one.claim().endpoint(), one.state(), one.reason(), 1);
                // A success shows that the task API has recovered only if its request started after the last failure.
                if (one.state() == DeliveryState.HANDED_OVER && one.attempt().startedAt() - handoverFailedAt > 0) {
                    clearHandoverFailure();
                }
            }
        }
    }

    /**
     * Clears the error that {@link #handoverFailure} returns. That error is set when {@code webhooks} is
     * {@code agentset} and Agentset's task API does not accept a webhook. It is cleared when the API accepts webhooks
     * again, when the webhook settings change, or when this process has nothing left to send.
     */
    public synchronized void clearHandoverFailure() {
        handoverFailure = Optional.empty();
    }

    /** Records that {@code count} deliveries to {@code endpoint} have entered {@code state}. */
    synchronized void add(String endpoint, DeliveryState state, String reason, int count) {
        entered.merge(state, (long) count, Long::sum);
        if (!reason.isEmpty()) {
            unlogged.merge(new Line(endpoint, state, reason), count, Integer::sum);
        }
    }

    synchronized void flush() {
        unlogged.forEach((line, count) -> {
            String deliveries = count + (count == 1 ? " delivery" : " deliveries");
            if (line.state() == DeliveryState.PENDING) {
                LOG.info("will retry {} to endpoint {}: {}", deliveries, line.endpoint(), line.reason());
            } else {
                LOG.warn("{} {} to endpoint {}: {}", line.state().label(), deliveries, line.endpoint(), line.reason());
            }
        });
        unlogged.clear();
    }
}
