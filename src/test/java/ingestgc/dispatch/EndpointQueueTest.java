package ingestgc.dispatch;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.outbox.Claim;
import ingestgc.outbox.Endpoints;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** {@link EndpointQueue} as plain Java, on generated inputs. */
class EndpointQueueTest {
    private static void forAllSeeds(Consumer<Random> check) {
        for (int seed = 0; seed < 200; seed++) {
            try {
                check.accept(new Random(seed * 0x9E3779B97F4A7C15L));
            } catch (AssertionError e) {
                throw new AssertionError("seed " + seed + ": " + e.getMessage(), e);
            }
        }
    }

    private static List<String> shuffledEndpoints(Random random, int count) {
        List<String> endpoints =
                new ArrayList<>(IntStream.range(0, count).mapToObj(n -> "w" + n).toList());
        Collections.shuffle(endpoints, random);
        return endpoints;
    }

    private static EndpointQueue polled(List<String> endpoints) {
        EndpointQueue turns = new EndpointQueue();
        turns.addPolled(endpoints);
        return turns;
    }

    /** Returns the endpoints that get a turn if there is capacity for {@code count} of them, with one request each. */
    private static List<String> next(EndpointQueue turns, int count, boolean hasMemory) {
        return List.copyOf(turns.next(new RequestCapacity(List.of(), turns, 1, count), hasMemory)
                .keySet());
    }

    @Test
    void busyEndpointsAreServedInRotationHoweverOftenTheyAreAddedAgain() {
        forAllSeeds(random -> {
            List<String> endpoints = shuffledEndpoints(random, 1 + random.nextInt(30));
            EndpointQueue turns = polled(endpoints);
            List<String> served = new ArrayList<>();
            while (served.size() < 5 * endpoints.size()) {
                turns.addPolled(shuffledEndpoints(random, random.nextInt(endpoints.size() + 1)));
                for (String endpoint : next(turns, random.nextInt(40), random.nextBoolean())) {
                    served.add(endpoint);
                    turns.served(endpoint, false, true);
                }
                assertThat(turns.size()).isEqualTo(endpoints.size());
            }

            assertThat(served)
                    .isEqualTo(Stream.generate(() -> endpoints)
                            .flatMap(List::stream)
                            .limit(served.size())
                            .toList());
        });
    }

    @Test
    void endpointsThatLackedMemoryWaitForItAndThenGoFirst() {
        forAllSeeds(random -> {
            EndpointQueue turns = new EndpointQueue();
            List<String> waiting = new ArrayList<>();
            List<String> lackingMemory = new ArrayList<>();
            for (int step = 0; step < 60; step++) {
                String added = "w" + random.nextInt(15);
                boolean known = waiting.contains(added) || lackingMemory.contains(added);
                assertThat(turns.has(added)).isEqualTo(known);
                turns.add(added);
                if (!known) {
                    waiting.add(added);
                }
                boolean hasMemory = random.nextBoolean();
                int count = random.nextInt(4);

                List<String> served = next(turns, count, hasMemory);

                assertThat(served)
                        .isEqualTo(Stream.concat(hasMemory ? lackingMemory.stream() : Stream.empty(), waiting.stream())
                                .limit(count)
                                .toList());
                waiting.removeAll(served);
                for (String endpoint : served) {
                    boolean lacked = random.nextInt(3) == 0;
                    boolean mayHaveMore = random.nextBoolean();
                    turns.served(endpoint, lacked, mayHaveMore);
                    if (!lacked) {
                        lackingMemory.remove(endpoint);
                        waiting.addAll(mayHaveMore ? List.of(endpoint) : List.of());
                    } else if (!lackingMemory.contains(endpoint)) {
                        lackingMemory.add(endpoint);
                    }
                }
                assertThat(turns.size()).isEqualTo(waiting.size() + lackingMemory.size());
                assertThat(turns.canBeServed()).isEqualTo(!waiting.isEmpty());
            }
        });
    }

    @Test
    void anEndpointAtItsLimitLeavesTheQueueAndDelaysNoOther() {
        forAllSeeds(random -> {
            List<String> endpoints = shuffledEndpoints(random, 1 + random.nextInt(100));
            List<String> atLimit =
                    endpoints.stream().filter(endpoint -> random.nextBoolean()).toList();
            List<Claim> inFlight =
                    atLimit.stream().map(RequestCapacityTest::claim).toList();
            EndpointQueue turns = polled(endpoints);

            List<String> served =
                    List.copyOf(turns.next(new RequestCapacity(inFlight, turns, 1, Integer.MAX_VALUE), true)
                            .keySet());

            endpoints.removeAll(atLimit);
            assertThat(served).isEqualTo(endpoints);
            assertThat(turns.size()).isZero();
        });
    }

    @Test
    void aPollIsDueOnceLessThanAPageOfTheLastOneIsUnservedEvenIfTheQueueStaysFull() {
        forAllSeeds(random -> {
            int unserved = Endpoints.PAGE - 2 + random.nextInt(random.nextBoolean() ? 5 : 2 * Endpoints.PAGE);
            EndpointQueue turns = polled(shuffledEndpoints(random, unserved));
            while (unserved > 0) {
                assertThat(turns.isReadyForPoll()).isEqualTo(unserved < Endpoints.PAGE);
                List<String> served = next(turns, 1 + random.nextInt(RequestCapacity.MAX_REQUESTS), true);
                assertThat(served).isNotEmpty();
                served.forEach(endpoint -> turns.served(endpoint, false, true));
                unserved -= served.size();
            }
        });
    }
}
