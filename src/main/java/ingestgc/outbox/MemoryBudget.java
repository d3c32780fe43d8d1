package ingestgc.outbox;

import java.util.Collection;
import java.util.HashSet;
import java.util.Set;

/**
 * Limits the total size of the webhook bodies that one process holds in memory. Half of the budget is reserved for
 * endpoints that have no request in flight, so that one endpoint cannot starve the others.
 */
public final class MemoryBudget {
    /**
     * The size in bytes up to which a webhook body is not counted against the memory budget. The limit on concurrent
     * requests already bounds the memory that such bodies use.
     */
    private static final int SMALL_BODY = 12 << 10;

    /**
     * The size of the memory budget, in bytes. It is larger than {@link EventBody#MAX_BYTES}, the largest body that is
     * sent.
     */
    private static final int BYTES = 6 << 20;

    private final Set<String> endpointsInFlight = new HashSet<>();
    private long used;

    public MemoryBudget(Collection<Claim> inFlight) {
        inFlight.forEach(claim -> add(claim.endpoint(), claim.bytes()));
    }

    /**
     * Returns whether the webhook bodies in memory total less than the budget. The budget is a soft limit. While this
     * method returns true, an endpoint with no request in flight may load one body of any size. That body can take the
     * total over the budget.
     */
    public boolean hasCapacity() {
        return used < BYTES;
    }

    /**
     * Returns whether this process has enough memory to load another webhook body for {@code endpoint}. If so, the
     * body's size is counted against the memory budget.
     */
    boolean admit(String endpoint, int bytes) {
        boolean fits = bytes <= SMALL_BODY
                || (endpointsInFlight.contains(endpoint) ? used + bytes <= BYTES / 2 : hasCapacity());
        if (fits) {
            add(endpoint, bytes);
        }
        return fits;
    }

    private void add(String endpoint, int bytes) {
        endpointsInFlight.add(endpoint);
        used += bytes <= SMALL_BODY ? 0 : bytes;
    }
}
