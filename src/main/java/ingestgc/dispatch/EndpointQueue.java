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
     * The endpoints that were sent nothing because the memory budget for webhook bodies was exhausted. They take their
     * turn ahead of the other endpoints as soon as memory is available.
     */
    private final Set<String> lackingMemory = new LinkedHashSet<>();

    /**
     * The number of endpoints that were queued when the database was last polled for due webhooks, and have not yet had
     * their turn.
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
     * Returns whether the queue is short enough to poll the database again for endpoints with due webhooks. This is so
     * when fewer than {@link Endpoints#PAGE} endpoints from the last poll are still waiting for their turn. An earlier
     * poll would be wasteful, because it would read all the waiting endpoints again.
     */
    boolean isReadyForPoll() {
        return unservedSincePoll < Endpoints.PAGE;
    }

    /**
     * Divides the requests that this process may still start among the endpoints at the front of the queue, and returns
     * the number allocated to each. Those endpoints are removed from the queue. An endpoint that is already at its
     * limit of concurrent requests is also removed, and is queued again when one of its requests ends.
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
     * Updates the queue after an endpoint has had its turn to be sent requests. If {@code lackedMemory} is true, the
     * endpoint waits until there is memory for its webhook bodies. Otherwise it rejoins the back of the queue if
     * {@code mayHaveMore} is true.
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
