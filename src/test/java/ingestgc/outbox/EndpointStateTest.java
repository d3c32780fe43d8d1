package ingestgc.outbox;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.sender.AddressPolicy;
import ingestgc.sender.Outcome;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The circuit breaker and the rate limit, without a database. */
class EndpointStateTest {
    private static final WebhookSettings SETTINGS = new WebhookSettings(
            true,
            Optional.empty(),
            Duration.ofSeconds(20),
            10,
            Duration.ofSeconds(12),
            Duration.ZERO,
            new AddressPolicy(List.of()));
    private static final Outcome OK = new Outcome.Delivered(200);
    private static final Outcome DOWN = new Outcome.Failed(500, "HTTP 500", Duration.ZERO);
    private static final Outcome REFUSED = new Outcome.Throttled(429, Duration.ZERO);

    private Instant now = Instant.parse("2026-01-01T00:00:00Z");
    private EndpointState state = EndpointState.HEALTHY;

    private void round(Outcome... outcomes) {
        state = state.after(List.of(outcomes), now, SETTINGS);
    }

    private void failAFullRound() {
        state = state.after(Collections.nCopies(state.roundSize(), DOWN), now, SETTINGS);
    }

    private Duration waitItOut() {
        Duration wait = Duration.between(now, state.waitUntil());
        now = state.waitUntil();
        return wait;
    }

    @Test
    void twoFailedRoundsOpenTheBreakerAndEachProbeWaitsLongerUntilTheEndpointIsGivenUp() {
        Instant start = now;
        failAFullRound();
        assertThat(state.waitUntil()).isBefore(now);
        failAFullRound();
        assertThat(state.roundSize()).isOne();

        List<Duration> waits = new ArrayList<>();
        while (!state.givenUp()) {
            waits.add(waitItOut());
            round(DOWN);
        }
        assertThat(waits).isSorted().endsWith(Duration.ofMinutes(30));
        assertThat(Duration.between(start, now)).isBetween(Duration.ofHours(126), Duration.ofHours(127));
    }

    @Test
    void oneAnswerClosesTheBreakerAndWhatSaysNothingOfTheEndpointChangesNothing() {
        failAFullRound();
        failAFullRound();
        EndpointState open = state;
        round(new Outcome.Stale(), new Outcome.Abandoned(), new Outcome.NotStarted(), new Outcome.Deferred("down"));
        assertThat(state).isEqualTo(open);

        waitItOut();
        round(new Outcome.Rejected(410, "HTTP 410"));
        assertThat(state.isHealthyAt(now)).isTrue();
    }

    @Test
    void laterFailuresDoNotShortenARetryAfter() {
        round(OK, new Outcome.Throttled(503, Duration.ofHours(1)));
        failAFullRound();
        failAFullRound();

        assertThat(state.breakerIsOpen()).isTrue();
        assertThat(waitItOut()).isEqualTo(Duration.ofHours(1));
    }

    /** The receiver refuses any request that comes sooner after the last one than its limit allows. */
    @ParameterizedTest
    @ValueSource(doubles = {1, 3, 10, 50, 200})
    void aReceiverThatAllowsNoBurstGetsAtLeastHalfItsRate(double limit) {
        Instant end = now.plusSeconds(300);
        int delivered = 0;
        while (now.isBefore(end)) {
            if (state.rate() == 0 || state.rate() > limit) {
                now = now.plus(state.spacing().multipliedBy(state.rate() > 2 ? 2 : 1));
                round(REFUSED);
                waitItOut();
            } else {
                now = now.plus(state.spacing().multipliedBy(state.roundSize()));
                delivered += state.roundSize();
                round(Collections.nCopies(state.roundSize(), OK).toArray(Outcome[]::new));
            }
        }

        assertThat(delivered / 300.0).isGreaterThan(limit / 2);
    }

    @Test
    void theLimitEndsAfterEnoughSuccesses() {
        round(REFUSED);
        waitItOut();
        IntStream.range(0, 20_000).forEach(request -> round(OK));

        assertThat(state.isHealthyAt(now)).isTrue();
    }
}
