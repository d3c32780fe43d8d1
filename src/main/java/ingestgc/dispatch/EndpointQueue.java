package ingestgc.dispatch;

import ingestgc.outbox.Endpoints;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * A queue of the webhook endpoints that may have deliveries due, in the order in which they will get a turn to be sent
 * requests.
 */
final class EndpointQueue {
    private final Set<String> queue = new LinkedHashSet<>();

    /**
     * The endpoints that are waiting for memory. This process limits the memory that webhook bodies use, and had none
     * left for these endpoints. They are served first when memory becomes available.
     */
    private final Set<String> lackingMemory = new LinkedHashSet<>();

    /**
     * The number of endpoints that are still waiting in this queue since the last database poll. Each poll for due
     * webhooks sets this count to the length of the queue. The count falls as endpoints leave the front of the queue.
     */
    private int unservedSincePoll;

    int size() {
        return queue.size() + lackingMemory.size();
    }

    /**
     * Returns whether any endpoint is queued, not counting those that are waiting for memory to hold their webhook
     * bodies.
     */
    boolean canBeServed() {
        return !queue.isEmpty();
    }

    boolean has(String endpoint) {
        return queue.contains(endpoint) || lackingMemory.contains(endpoint);
    }

    /** Adds an endpoint to the back of the queue. An endpoint that is already queued keeps its place. */
    void add(String endpoint) {
        if (!has(endpoint)) {
            queue.add(endpoint);
        }
    }

    void addPolled(List<String> endpoints) {
        endpoints.forEach(this::add);
        unservedSincePoll = queue.size();
    }

    /**
     * Returns whether this process is ready to poll the database for more endpoints with due webhooks. The process is
     * ready when fewer than {@link Endpoints#PAGE} endpoints from the last poll are still waiting to be served. Polling
     * sooner would waste work, because the poll would read all the waiting endpoints again.
     */
    boolean isReadyForPoll() {
        return unservedSincePoll < Endpoints.PAGE;
    }

    /**
     * Chooses the endpoints to send webhooks to next. Endpoints are removed from the front of this queue until
     * {@code capacity} allows no more requests. An endpoint that already has too many requests in flight is removed but
     * not chosen. It rejoins the queue when one of those requests ends.
     *
     * @return the number of requests to start for each chosen endpoint, keyed by endpoint id
     */
    Map<String, Integer> next(RequestCapacity capacity, boolean hasMemory) {
        Map<String, Integer> next = new LinkedHashMap<>();
        for (Iterator<String> first = lackingMemory.iterator();
                hasMemory && first.hasNext() && !capacity.isExhausted(); ) {
            String endpoint = first.next();
            next.put(endpoint, capacity.takeFor(endpoint));
        }
        for (Iterator<String> waiting = queue.iterator();
                waiting.hasNext() && !capacity.isExhausted();
                unservedSincePoll--) {
            String endpoint = waiting.next();
            waiting.remove();
            next.put(endpoint, capacity.takeFor(endpoint));
        }
        unservedSincePoll = Math.max(0, unservedSincePoll);
        next.values().removeIf(count -> count == 0);
        return next;
    }

    /**
     * Records that this process has tried to send an endpoint's due webhooks. The endpoint rejoins this queue if it may
     * need serving again.
     *
     * @param lackedMemory whether there was no memory for the webhook bodies. If so, the endpoint waits until memory is
     *     available.
     * @param mayHaveMore whether the endpoint may have more webhooks due. If so, the endpoint goes to the back of the
     *     queue.
     */
    void served(String endpoint, boolean lackedMemory, boolean mayHaveMore) {
        if (lackedMemory) {
            lackingMemory.add(endpoint);
        } else {
            lackingMemory.remove(endpoint);
        }
        if (mayHaveMore) {
            add(endpoint);
        }
    }
}
