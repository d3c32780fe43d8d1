package ingestgc.dispatch;

import java.util.Map;

/**
 * What a dispatcher has done so far.
 *
 * @param retried attempts that failed, and whose deliveries will be tried again
 * @param deferred hand-overs that Agentset's task API did not take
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
