package ingestgc.dispatch;

import ingestgc.outbox.Claim;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * How many more requests this process may start. Half of them are kept for the endpoints that have none out, so that
 * hanging endpoints cannot shut a healthy one out. The other half is shared evenly.
 */
final class RequestCapacity {
    static final int MAX_REQUESTS = 512;

    private static final int SHARED_REQUESTS = MAX_REQUESTS / 2;

    private final Map<String, Integer> inFlightByEndpoint = new HashMap<>();
    private final int share;
    private int inFlight;
    private int allowedByRate;

    /**
     * The room beside these claims.
     *
     * @param waiting the endpoints that wait for their turn
     * @param allowedByRate how many requests the sender's rate limit allows now
     */
    RequestCapacity(List<Claim> claims, EndpointQueue waiting, int maxPerEndpoint, int allowedByRate) {
        claims.forEach(claim -> inFlightByEndpoint.merge(claim.endpoint(), 1, Integer::sum));
        int endpoints = waiting.size()
                + (int) inFlightByEndpoint.keySet().stream()
                        .filter(id -> !waiting.has(id))
                        .count();
        this.share = Math.min(maxPerEndpoint, Math.max(1, SHARED_REQUESTS / Math.max(1, endpoints)));
        this.inFlight = claims.size();
        this.allowedByRate = allowedByRate;
    }

    boolean isExhausted() {
        return inFlight >= MAX_REQUESTS || allowedByRate <= 0;
    }

    /** Returns how many requests the endpoint gets, which then count as out. */
    int takeFor(String endpoint) {
        int own = inFlightByEndpoint.getOrDefault(endpoint, 0);
        int count =
                Math.min(allowedByRate, Math.max(own == 0 ? 1 : 0, Math.min(share - own, SHARED_REQUESTS - inFlight)));
        inFlightByEndpoint.put(endpoint, own + count);
        inFlight += count;
        allowedByRate -= count;
        return count;
    }
}
