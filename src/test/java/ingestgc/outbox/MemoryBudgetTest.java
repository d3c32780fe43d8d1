package ingestgc.outbox;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.sender.Message;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.UUID;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;

/** {@link MemoryBudget} as plain Java, on generated sequences of requests that start and end. */
class MemoryBudgetTest {
    private static final int SMALL = 12 << 10;
    private static final int BUDGET = 6 << 20;
    private static final int[] BOUNDARIES = {0, SMALL, SMALL + 1, 1 << 20, BUDGET / 4, BUDGET / 2, EventBody.MAX_BYTES};

    /** One call of {@code admit}, with the claims that were in flight before it and whether the budget had room. */
    private record Decision(List<Claim> before, boolean hadRoom, Claim asked, boolean admitted) {
        long used() {
            return before.stream()
                    .mapToLong(Claim::bytes)
                    .filter(bytes -> bytes > SMALL)
                    .sum();
        }

        boolean isLarge() {
            return asked.bytes() > SMALL;
        }

        boolean endpointIsIdle() {
            return before.stream().noneMatch(claim -> claim.endpoint().equals(asked.endpoint()));
        }
    }

    /** Like the dispatcher, builds a new budget from the claims in flight whenever a request has ended. */
    private static void forAllDecisions(int maxEndpoints, Consumer<Decision> check) {
        for (int seed = 0; seed < 300; seed++) {
            Random random = new Random(seed * 0x9E3779B97F4A7C15L);
            int endpoints = 1 + random.nextInt(maxEndpoints);
            List<Claim> inFlight = new ArrayList<>();
            MemoryBudget budget = new MemoryBudget(inFlight);
            for (int step = 0; step < 100; step++) {
                if (!inFlight.isEmpty() && random.nextInt(3) == 0) {
                    inFlight.remove(random.nextInt(inFlight.size()));
                    budget = new MemoryBudget(inFlight);
                }
                Claim asked = claim(
                        "w" + random.nextInt(endpoints),
                        random.nextInt(4) > 0
                                ? BOUNDARIES[random.nextInt(BOUNDARIES.length)]
                                : random.nextInt(EventBody.MAX_BYTES));
                Decision decision = new Decision(
                        List.copyOf(inFlight),
                        budget.hasCapacity(),
                        asked,
                        budget.admit(asked.endpoint(), asked.bytes()));
                try {
                    check.accept(decision);
                } catch (AssertionError e) {
                    throw new AssertionError("seed " + seed + ", step " + step + ": " + e.getMessage(), e);
                }
                if (decision.admitted()) {
                    inFlight.add(asked);
                }
            }
        }
    }

    private static Claim claim(String endpoint, int bytes) {
        return new Claim(
                1, new UUID(0, 0), 1, EndpointState.HEALTHY, bytes, new Message(endpoint, "evt", 0, 1, "", "", ""));
    }

    @Test
    void largeBodiesExceedTheBudgetByLessThanOneBody() {
        forAllDecisions(20, one -> assertThat(one.used()).isLessThan(BUDGET + EventBody.MAX_BYTES));
    }

    @Test
    void thereIsRoomUntilLargeBodiesFillTheBudget() {
        forAllDecisions(20, one -> assertThat(one.hadRoom()).isEqualTo(one.used() < BUDGET));
    }

    @Test
    void aSmallBodyIsAlwaysAdmitted() {
        forAllDecisions(20, one -> assertThat(one.isLarge() || one.admitted()).isTrue());
    }

    @Test
    void anIdleEndpointIsAdmittedWhateverItsSizeWhileThereIsRoom() {
        forAllDecisions(20, one -> {
            if (one.isLarge() && one.endpointIsIdle()) {
                assertThat(one.admitted()).isEqualTo(one.hadRoom());
            }
        });
    }

    @Test
    void anEndpointWithARequestInFlightUsesOnlyTheFirstHalf() {
        forAllDecisions(20, one -> {
            if (one.isLarge() && !one.endpointIsIdle()) {
                assertThat(one.admitted()).isEqualTo(one.used() + one.asked().bytes() <= BUDGET / 2);
            }
        });
    }

    @Test
    void oneEndpointNeverFillsTheBudget() {
        forAllDecisions(1, one -> assertThat(one.hadRoom()).isTrue());
    }
}
