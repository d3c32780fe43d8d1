package ingestgc.webhook;

import ingestgc.webhook.Endpoints.Endpoint;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Shares the sends in flight fairly among endpoints. */
final class Slots {
    static final int PER_ENDPOINT = 8;
    static final int TOTAL = 512;
    /** Past this, an endpoint gets only its first slot, so hanging endpoints cannot shut a healthy one out. */
    private static final int SHARED = TOTAL / 2;

    private final Map<String, Integer> busy = new HashMap<>();
    private final int inFlight;

    Slots(Collection<Claim> claims) {
        claims.forEach(claim -> busy.merge(claim.endpoint(), 1, Integer::sum));
        inFlight = claims.size();
    }

    int free() {
        return TOTAL - inFlight;
    }

    boolean isSendingTo(String endpoint) {
        return busy.containsKey(endpoint);
    }

    boolean hasRoom(String endpoint) {
        return busy.getOrDefault(endpoint, 0) < (inFlight < SHARED ? PER_ENDPOINT : 1);
    }

    /** Deals the free slots one round at a time, starting with the endpoints that have the fewest. */
    Map<Endpoint, Integer> deal(List<Endpoint> due) {
        Map<Endpoint, Integer> dealt = new LinkedHashMap<>();
        int used = inFlight;
        for (int round = 1; round <= PER_ENDPOINT; round++) {
            for (Endpoint endpoint : due) {
                if (used < (round == 1 ? TOTAL : SHARED)
                        && round <= limit(endpoint)
                        && busy.getOrDefault(endpoint.id(), 0) < round) {
                    dealt.merge(endpoint, 1, Integer::sum);
                    used++;
                }
            }
        }
        return dealt;
    }

    /** A failing endpoint gets no more sends than it takes to pause it, and a paused one gets its probe. */
    private static int limit(Endpoint endpoint) {
        return Math.max(1, Endpoints.FAILURES_BEFORE_PAUSE - endpoint.failures());
    }
}
