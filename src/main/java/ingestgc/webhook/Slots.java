package ingestgc.webhook;

import ingestgc.webhook.EndpointHealth.Endpoint;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Shares the requests in flight fairly among endpoints. A slot is room for one request at a time. */
final class Slots {
    static final int PER_ENDPOINT = 8;
    static final int TOTAL = 512;

    /** Past this, an endpoint gets only its first slot, so hanging endpoints cannot shut a healthy one out. */
    private static final int SHARED = TOTAL / 2;

    private final Map<String, Integer> busy;
    private final int inFlight;

    /** It is given the requests in flight, by endpoint. */
    Slots(Map<String, Integer> busy) {
        this.busy = busy;
        this.inFlight = busy.values().stream().mapToInt(Integer::intValue).sum();
    }

    int free() {
        return TOTAL - inFlight;
    }

    int busy(String endpoint) {
        return busy.getOrDefault(endpoint, 0);
    }

    boolean hasRoom(String endpoint) {
        return busy(endpoint) < (inFlight < SHARED ? PER_ENDPOINT : 1);
    }

    /**
     * How many slots each endpoint has from now on. The free ones are dealt a round at a time, starting with the
     * endpoints that have the fewest. One that has more than an equal share gives the rest up as its requests end.
     */
    Map<Endpoint, Integer> deal(List<Endpoint> due) {
        long sharing = busy.size()
                + due.stream().filter(endpoint -> busy(endpoint.id()) == 0).count();
        int equalShare = (int) Math.min(PER_ENDPOINT, Math.ceil((double) SHARED / sharing));
        Map<Endpoint, Integer> dealt = new LinkedHashMap<>();
        int used = inFlight;
        for (int round = 1; round <= equalShare; round++) {
            for (Endpoint endpoint : due) {
                boolean hasIt = busy(endpoint.id()) >= round;
                if (round <= endpoint.maxConcurrency() && (hasIt || used < (round == 1 ? TOTAL : SHARED))) {
                    dealt.merge(endpoint, 1, Integer::sum);
                    used += hasIt ? 0 : 1;
                }
            }
        }
        return dealt;
    }
}
