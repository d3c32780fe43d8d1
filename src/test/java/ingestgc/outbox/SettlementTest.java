package ingestgc.outbox;

import static ingestgc.outbox.EndpointStateTest.SETTINGS;
import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.sender.Message;
import ingestgc.sender.Outcome;
import java.time.Duration;
import java.time.Instant;
import java.util.UUID;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The wait after a request to slow down, without a database. */
class SettlementTest {
    private static Settlement throttled(int endpointFailures, int attemptsUsed, int retryAfterSeconds) {
        Claim claim = new Claim(
                1,
                UUID.randomUUID(),
                attemptsUsed,
                new EndpointState(endpointFailures, Instant.EPOCH, Instant.EPOCH, false, "", 8),
                0,
                new Message("w1", "evt_1", 0, attemptsUsed, "", "", ""));
        Outcome outcome = new Outcome.Throttled(503, Duration.ofSeconds(retryAfterSeconds));
        return Settlement.of(new Attempt(claim, outcome, 0), SETTINGS);
    }

    @ParameterizedTest
    @CsvSource({"1, 0, 1", "1, 5, 5", "9, 60, 60"})
    void anAttemptThatDoesNotCountWaitsOnlyAsLongAsTheEndpointAsks(int attemptsUsed, int asked, int seconds) {
        Settlement settlement = throttled(EndpointState.FAILURES_TO_OPEN - 1, attemptsUsed, asked);

        assertThat(settlement.uncounted()).isTrue();
        assertThat(settlement.retryIn()).hasSeconds(seconds);
    }

    @ParameterizedTest
    @CsvSource({"1, 0, 12", "1, 60, 60", "2, 60, 144", "9, 60, 86400"})
    void anAttemptThatCountsAlsoWaitsForTheBackoff(int attemptsUsed, int asked, int seconds) {
        Settlement settlement = throttled(EndpointState.FAILURES_TO_OPEN, attemptsUsed, asked);

        assertThat(settlement.uncounted()).isFalse();
        assertThat(settlement.retryIn()).isBetween(Duration.ofSeconds(seconds), Duration.ofMillis(seconds * 1_200L));
    }
}
