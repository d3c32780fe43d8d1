package ingestgc.dispatch;

import java.util.Map;

/**
 * The numbers of webhook deliveries that a {@link Dispatcher} has processed so far, by outcome.
 *
 * @param retried the number of failed attempts whose deliveries will be tried again
 * @param deferred the number of requests to Agentset's task API that failed and left their deliveries pending
 * @param parked the number of deliveries that were set aside for an operator, and are no longer retried automatically
 */
public record DeliveryCounts(
        long delivered, long handedOver, long retried, long deferred, long parked, long cancelled) {
    public static final DeliveryCounts NOTHING = new DeliveryCounts(0, 0, 0, 0, 0, 0);

    public Map<String, Long> byOutcome() {
        return Map.ofEntries(
                Map.entry("delivered", delivered),
                Map.entry("handed-over", handedOver),
                Map.entry("retried", retried),
                Map.entry("deferred", deferred),
                Map.entry("parked", parked),
                Map.entry("cancelled", cancelled));
    }
}
