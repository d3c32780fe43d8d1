package ingestgc.webhook;

import java.util.LinkedHashMap;
import java.util.Map;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** What a dispatcher has done. Its log has one line for each endpoint and reason, however many deliveries met it. */
final class Journal {
    private static final Logger LOG = LoggerFactory.getLogger(Journal.class);

    private record Line(String endpoint, DeliveryState state, String reason) {}

    private final Map<Line, Integer> unlogged = new LinkedHashMap<>();
    private volatile Sent sent = Sent.NOTHING;

    Sent sent() {
        return sent;
    }

    /** Only the dispatcher's thread calls this. */
    @SuppressWarnings("NonAtomicVolatileUpdate")
    void add(String endpoint, DeliveryState state, String reason, int count) {
        sent = sent.plus(state, count);
        if (state != DeliveryState.DELIVERED) {
            unlogged.merge(new Line(endpoint, state, reason), count, Integer::sum);
        }
    }

    void log() {
        unlogged.forEach((line, count) -> {
            String deliveries = count + (count == 1 ? " delivery" : " deliveries");
            if (line.state() == DeliveryState.PENDING) {
                LOG.info("will try {} to endpoint {} again: {}", deliveries, line.endpoint(), line.reason());
            } else {
                LOG.warn("{} {} to endpoint {}: {}", line.state().label(), deliveries, line.endpoint(), line.reason());
            }
        });
        unlogged.clear();
    }
}
