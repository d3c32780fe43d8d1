package ingestgc.dispatch;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.outbox.Claim;
import ingestgc.outbox.EndpointState;
import ingestgc.sender.Message;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.UUID;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;

/**
 * {@link RequestCapacity} as plain Java, on generated rounds in which endpoints ask for capacity and some requests end.
 */
class RequestCapacityTest {
    private static final int HALF = RequestCapacity.MAX_REQUESTS / 2;

    /**
     * One call of {@code takeFor}, and the state before it.
     *
     * @param own the endpoint's requests in flight
     * @param total all requests in flight
     * @param tokens the number of requests that the rate limit still allows
     * @param evenShare the shared half, divided among the endpoints that wait or have a request in flight
     */
    private record Grant(int own, int total, int tokens, int maxPerEndpoint, int evenShare, int count) {}

    static Claim claim(String endpoint) {
        return new Claim(
                1, new UUID(0, 0), 1, EndpointState.HEALTHY, 0, new Message(endpoint, "evt", 0, 1, "", "", ""));
    }

    private static int pick(Random random, int... choices) {
        return choices[random.nextInt(choices.length)];
    }

    private static void forAllGrants(Consumer<Grant> check) {
        for (int seed = 0; seed < 200; seed++) {
            try {
                simulate(new Random(seed * 0x9E3779B97F4A7C15L), check);
            } catch (AssertionError e) {
                throw new AssertionError("seed " + seed + ": " + e.getMessage(), e);
            }
        }
    }

    private static void simulate(Random random, Consumer<Grant> check) {
        int maxPerEndpoint = pick(random, 8, RequestCapacity.MAX_REQUESTS);
        List<Claim> inFlight = new ArrayList<>();
        for (int round = 0; round < 8; round++) {
            int percentEnding = pick(random, 0, 10, 100);
            inFlight.removeIf(claim -> random.nextInt(100) < percentEnding);
            Map<String, Integer> own = new HashMap<>();
            inFlight.forEach(claim -> own.merge(claim.endpoint(), 1, Integer::sum));

            int endpoints = pick(random, 1, 3, 40, 100, 900);
            List<String> asking = random.ints(endpoints, 0, endpoints)
                    .distinct()
                    .mapToObj(n -> "w" + n)
                    .toList();
            EndpointQueue turns = new EndpointQueue();
            turns.addPolled(asking);
            Set<String> active = new HashSet<>(asking);
            active.addAll(own.keySet());
            int tokens = pick(random, 0, 1, 20, Integer.MAX_VALUE, Integer.MAX_VALUE);

            RequestCapacity room = new RequestCapacity(inFlight, turns, maxPerEndpoint, tokens);
            for (String endpoint : asking) {
                assertThat(room.isExhausted())
                        .isEqualTo(tokens == 0 || inFlight.size() == RequestCapacity.MAX_REQUESTS);
                if (room.isExhausted()) {
                    break;
                }
                int count = room.takeFor(endpoint);
                check.accept(new Grant(
                        own.getOrDefault(endpoint, 0),
                        inFlight.size(),
                        tokens,
                        maxPerEndpoint,
                        Math.max(1, HALF / active.size()),
                        count));
                tokens -= count;
                for (int i = 0; i < count; i++) {
                    inFlight.add(claim(endpoint));
                }
            }
        }
    }

    @Test
    void noLimitIsExceeded() {
        forAllGrants(one -> {
            assertThat(one.count()).isBetween(0, one.tokens());
            assertThat(one.own() + one.count()).isLessThanOrEqualTo(one.maxPerEndpoint());
            assertThat(one.total() + one.count()).isLessThanOrEqualTo(RequestCapacity.MAX_REQUESTS);
        });
    }

    @Test
    void anIdleEndpointGetsARequestHoweverManyOthersHang() {
        forAllGrants(one -> assertThat(one.own() + one.count()).isPositive());
    }

    @Test
    void furtherRequestsComeFromAnEvenShareOfTheSharedHalf() {
        forAllGrants(one -> {
            if (one.count() > 0 && one.own() + one.count() > 1) {
                assertThat(one.total() + one.count()).isLessThanOrEqualTo(HALF);
                assertThat(one.own() + one.count()).isLessThanOrEqualTo(one.evenShare());
            }
        });
    }

    @Test
    void anEndpointGetsRequestsUntilItReachesALimit() {
        forAllGrants(one -> assertThat(one.count() == one.tokens()
                        || one.own() + one.count() >= Math.min(one.maxPerEndpoint(), one.evenShare())
                        || one.total() + one.count() >= HALF)
                .as("%s", one)
                .isTrue());
    }
}
