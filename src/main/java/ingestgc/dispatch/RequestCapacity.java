package ingestgc.dispatch;

import ingestgc.outbox.Claim;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Tracks how many more webhook requests this process may start, and allocates them to endpoints. Half of the limit on
 * concurrent requests is reserved for endpoints that have no request in flight, so that unresponsive endpoints cannot
 * starve a healthy one. The other half is divided evenly among the endpoints.
 */
final class RequestCapacity {
    static final int MAX_REQUESTS = 512;

    private static final int SHARED_REQUESTS = MAX_REQUESTS / 2;

    private final Map<String, Integer> inFlightByEndpoint = new HashMap<>();
    private final int share;
    private int inFlight;
    private int allowedByRate;

    /**
     * Calculates how many more webhook requests this process may start.
     *
     * @param claims the webhooks that this process is already sending
     * @param waiting the endpoints that may have more webhooks due
     * @param allowedByRate the number of requests that the sender's rate limit allows now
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

    /**
     * Allocates new webhook requests to an endpoint, and returns how many were allocated. The requests count as in
     * flight from now on, so this process has fewer left for other endpoints.
     */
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
