package ingestgc.webhook;

import java.util.Map;

/** What a dispatcher has done so far: attempts that succeeded or will be retried, and deliveries that it set aside. */
public record Sent(long delivered, long retried, long parked, long cancelled) {
    public static final Sent NOTHING = new Sent(0, 0, 0, 0);

    /** Adds deliveries that entered this state. */
    Sent plus(DeliveryState state, long count) {
        return switch (state) {
            case DELIVERED -> new Sent(delivered + count, retried, parked, cancelled);
            case PENDING -> new Sent(delivered, retried + count, parked, cancelled);
            case PARKED -> new Sent(delivered, retried, parked + count, cancelled);
            case CANCELLED, FORGOTTEN -> new Sent(delivered, retried, parked, cancelled + count);
        };
    }

    public Map<String, Long> byOutcome() {
        return Map.of("delivered", delivered, "retried", retried, "parked", parked, "cancelled", cancelled);
    }
}
