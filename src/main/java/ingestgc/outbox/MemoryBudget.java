package ingestgc.outbox;

import java.util.Collection;
import java.util.HashSet;
import java.util.Set;

/**
 * Bounds the bodies that one process has in memory. Half of the budget is kept for the endpoints that have no request
 * out, so that no single endpoint can shut the others out.
 */
public final class MemoryBudget {
    /** A body up to this size is not counted, since the number of requests bounds those. */
    private static final int SMALL_BODY = 12 << 10;

    /** It is more than the largest body. */
    private static final int BYTES = 6 << 20;

    private final Set<String> served = new HashSet<>();
    private long used;

    public MemoryBudget(Collection<Claim> inFlight) {
        inFlight.forEach(claim -> add(claim.endpoint(), claim.bytes()));
    }

    /** Whether an endpoint that has no request out would get one, whatever its size. */
    public boolean hasCapacity() {
        return used < BYTES;
    }

    /** Counts the body if it fits. */
    boolean admit(String endpoint, int bytes) {
        boolean fits = bytes <= SMALL_BODY || (served.contains(endpoint) ? used + bytes <= BYTES / 2 : hasCapacity());
        if (fits) {
            add(endpoint, bytes);
        }
        return fits;
    }

    private void add(String endpoint, int bytes) {
        served.add(endpoint);
        used += bytes <= SMALL_BODY ? 0 : bytes;
    }
}
