package ingestgc.dispatch;

import ingestgc.outbox.Endpoints;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** A queue of the webhook endpoints that may have deliveries due, in the order in which they will be served. */
final class EndpointQueue {
    private final Set<String> queue = new LinkedHashSet<>();

    /**
     * The endpoints that were sent nothing because the memory budget was exhausted. They are served first as soon as
     * memory is available.
     */
    private final Set<String> lackingMemory = new LinkedHashSet<>();

    /** The number of endpoints that were in the queue after the last poll and have not yet been served. */
    private int unservedSincePoll;

    int size() {
        return queue.size() + lackingMemory.size();
    }

    /** Returns whether any endpoint is queued, not counting the endpoints that are waiting for memory. */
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
     * Returns whether fewer than {@link Endpoints#PAGE} endpoints from the last poll remain to be served. A poll reads
     * every endpoint that has deliveries due, so it is not repeated while many are still queued.
     */
    boolean isReadyForPoll() {
        return unservedSincePoll < Endpoints.PAGE;
    }

    /**
     * Divides the available capacity among the endpoints at the front of the queue, and returns the number of requests
     * allocated to each. Those endpoints are removed from the queue. An endpoint that is already at its limit is also
     * removed, and is queued again when one of its requests ends.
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
     * Updates the queue after an endpoint has been served. The endpoint waits for memory if {@code lackedMemory} is
     * true, and otherwise rejoins the back of the queue if {@code mayHaveMore} is true.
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
