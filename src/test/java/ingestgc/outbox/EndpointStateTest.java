package ingestgc.outbox;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.sender.AddressPolicy;
import ingestgc.sender.Outcome;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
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
    static final WebhookSettings SETTINGS = new WebhookSettings(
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

    /** The answers to requests that were sent together. */
    private void answer(Outcome... outcomes) {
        double sentAtRate = state.rate();
        for (Outcome outcome : outcomes) {
            state = state.after(outcome, sentAtRate, now, SETTINGS);
        }
    }

    private void answerAll(Outcome outcome) {
        answer(Collections.nCopies(Math.min(8, state.capacity(0)), outcome).toArray(Outcome[]::new));
    }

    private Duration waitItOut() {
        Duration wait = Duration.between(now, state.waitUntil());
        now = state.waitUntil();
        return wait;
    }

    @Test
    void sixteenFailuresOpenTheBreakerAndEachProbeWaitsLongerUntilTheEndpointIsGivenUp() {
        Instant start = now;
        answerAll(DOWN);
        assertThat(state.waitUntil()).isBefore(now);
        answerAll(DOWN);
        assertThat(Math.min(8, state.capacity(0))).isOne();

        List<Duration> waits = new ArrayList<>();
        while (!state.givenUp()) {
            waits.add(waitItOut());
            answer(DOWN);
        }
        assertThat(waits).isSorted().endsWith(Duration.ofMinutes(30));
        assertThat(Duration.between(start, now)).isBetween(Duration.ofHours(126), Duration.ofHours(127));
    }

    @Test
    void oneAnswerClosesTheBreakerAndWhatSaysNothingOfTheEndpointChangesNothing() {
        answerAll(DOWN);
        answerAll(DOWN);
        EndpointState open = state;
        answer(
                new Outcome.Stale(),
                new Outcome.Abandoned(),
                new Outcome.NotStarted(),
                new Outcome.Deferred("down", false));
        assertThat(state).isEqualTo(open);

        waitItOut();
        answer(new Outcome.Rejected(410, "HTTP 410"));
        assertThat(state.isHealthyAt(now)).isTrue();
    }

    @Test
    void laterFailuresDoNotShortenARetryAfter() {
        answer(OK, new Outcome.Throttled(503, Duration.ofHours(1)));
        answerAll(DOWN);
        answerAll(DOWN);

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
                answer(OK, REFUSED);
                waitItOut();
            } else {
                now = now.plus(state.spacing().multipliedBy(Math.min(8, state.capacity(0))));
                delivered += Math.min(8, state.capacity(0));
                answerAll(OK);
            }
        }

        assertThat(delivered / 300.0).isGreaterThan(limit / 2);
    }

    @Test
    void theLimitEndsAfterEnoughSuccesses() {
        answer(REFUSED);
        waitItOut();
        IntStream.range(0, 20_000).forEach(request -> answer(OK));

        assertThat(state.isHealthyAt(now)).isTrue();
    }

    @Test
    void refusalsOfRequestsThatWereOutTogetherCountOnceInAnyOrder() {
        answerAll(REFUSED);
        assertThat(List.of(state.failures(), state.rate(), waitItOut())).containsExactly(1, 8.0, Duration.ofSeconds(1));

        answer(OK, REFUSED, OK, REFUSED, REFUSED, OK, REFUSED);

        assertThat(List.of(state.failures(), state.rate(), waitItOut()))
                .containsExactly(1, 8 * 0.7, Duration.ofSeconds(1));
    }

    /** The receiver allows 100 requests in any minute, or in each minute of its clock, and sends no Retry-After. */
    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aReceiverThatAllowsSoManyInAWindowGetsNineTenthsOfThemAndIsAlwaysWaitedFor(boolean sliding) {
        Instant end = now.plus(Duration.ofHours(1));
        List<Instant> accepted = new ArrayList<>();
        while (now.isBefore(end)) {
            now = now.plus(state.spacing());
            Instant windowStart = sliding ? now.minusSeconds(60) : now.truncatedTo(ChronoUnit.MINUTES);
            if (accepted.size() < 100 || accepted.get(accepted.size() - 100).isBefore(windowStart)) {
                accepted.add(now);
                answer(OK);
            } else {
                answer(REFUSED);
                assertThat(state.breakerIsOpen()).isFalse();
                assertThat(state.remainingThrottleWait(now)).isEqualTo(waitItOut());
            }
        }

        assertThat(accepted).hasSizeGreaterThan(5_400);
    }

    @Test
    void aReceiverThatRefusesEverythingIsWaitedForOnlyACoupleOfMinutes() {
        Instant start = now;
        answer(REFUSED);
        while (!state.remainingThrottleWait(now).isZero()) {
            waitItOut();
            answer(REFUSED);
        }

        assertThat(Duration.between(start, now)).isBetween(Duration.ofMinutes(2), Duration.ofMinutes(3));
    }
}
