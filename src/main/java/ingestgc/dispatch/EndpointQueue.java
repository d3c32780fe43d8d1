package ingestgc.dispatch;

import ingestgc.outbox.Endpoints;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** The endpoints that may have something due, in the order in which they are served. */
final class EndpointQueue {
    private final Set<String> queue = new LinkedHashSet<>();

    /** Those that got nothing because memory was full. They go first as soon as it is not. */
    private final Set<String> lackingMemory = new LinkedHashSet<>();

    /** How many of those that were in the queue after the last poll have not had their turn yet. */
    private int unservedSincePoll;

    int size() {
        return queue.size() + lackingMemory.size();
    }

    /** Whether any waits for nothing but its turn. */
    boolean canBeServed() {
        return !queue.isEmpty();
    }

    boolean has(String endpoint) {
        return queue.contains(endpoint) || lackingMemory.contains(endpoint);
    }

    /** An endpoint that is waiting already keeps its place. */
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
     * A poll reads every endpoint that has something due, so it waits until most of those from the last one have had a
     * turn.
     */
    boolean isReadyForPoll() {
        return unservedSincePoll < Endpoints.PAGE;
    }

    /**
     * Shares out the room that there is, and returns how many requests each of the next endpoints may get. They leave
     * the queue, and so does one that has no room: the end of one of its requests brings it back.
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

    /** Records how an endpoint's turn ended. */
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
