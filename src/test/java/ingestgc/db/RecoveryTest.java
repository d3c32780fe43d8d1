package ingestgc.db;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import ingestgc.time.Cancellation;
import ingestgc.time.Deadline;
import java.sql.SQLException;
import java.sql.SQLTransientConnectionException;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RecoveryTest {
    private final Cancellation signal = new Cancellation();
    private final AtomicInteger calls = new AtomicInteger();
    private final Recovery patient = new Recovery(Duration.ofHours(1), Deadline.never(signal));
    private final Recovery hasty = new Recovery(Duration.ofMillis(1), Deadline.never(signal));

    /** Fails with these faults in turn, and then succeeds. */
    private Supplier<String> step(ErrorKind... faults) {
        AtomicInteger turn = new AtomicInteger();
        return () -> {
            calls.incrementAndGet();
            if (turn.get() < faults.length) {
                throw new DatabaseException(faults[turn.getAndIncrement()], "error " + turn);
            }
            return "done";
        };
    }

    @ParameterizedTest
    @CsvSource({
        "08006, OUTAGE", "08001, OUTAGE", "08P01, OUTAGE", "57P01, OUTAGE", "57P03, OUTAGE", "53300, OUTAGE",
                "25006, OUTAGE",
        "25P03, OUTAGE", ", OUTAGE", "55P03, CONTENTION", "40P01, CONTENTION", "57014, TIMEOUT", "28P01, LOGIN_REFUSED",
                "28000, LOGIN_REFUSED",
        "3D000, LOGIN_REFUSED", "08004, LOGIN_REFUSED", "42501, UNSUITABLE", "42P01, UNSUITABLE", "P0001, REJECTED",
                "23503, REJECTED"
    })
    void theSqlStateDecidesAndTheWordsDoNot(String state, ErrorKind fault) {
        SQLException error = new SQLException("connection refused: password authentication failed: deadlock", state);

        assertThat(ErrorKind.of(error)).isEqualTo(fault);
        assertThat(ErrorKind.of(new SQLTransientConnectionException("the pool timed out", error)))
                .isEqualTo(fault);
    }

    @Test
    void outagesAndContentionAreRiddenOut() {
        assertThat(patient.call(step())).isEqualTo("done");
        assertThat(patient.counts()).isEqualTo(RecoveryCounts.NONE);

        assertThat(patient.call(step(ErrorKind.OUTAGE, ErrorKind.CONTENTION))).isEqualTo("done");

        assertThat(calls).hasValue(4);
        assertThat(patient.counts()).isEqualTo(new RecoveryCounts(1, 0, 0));
    }

    @Test
    void aRefusalEndsItAtOnceAndLeavesLaterRecoveriesAlone() {
        assertThatThrownBy(() -> patient.call(step(ErrorKind.LOGIN_REFUSED))).hasMessage("error 1");
        assertThatThrownBy(() -> patient.call(step(ErrorKind.OUTAGE, ErrorKind.LOGIN_REFUSED)))
                .hasMessage("error 2");
        assertThat(calls).hasValue(3);

        patient.call(step(ErrorKind.OUTAGE));

        assertThat(patient.counts()).isEqualTo(new RecoveryCounts(1, 1, 0));
    }

    @Test
    void aSpentBudgetNamesTheLastCauseAndFailsEveryLaterStep() {
        assertThatThrownBy(() -> hasty.call(step(ErrorKind.OUTAGE, ErrorKind.OUTAGE)))
                .hasMessage("the recovery budget of 1ms ran out; the last error was: error 2");

        assertThatThrownBy(() -> hasty.call(step())).isInstanceOf(GaveUpException.class);
        assertThat(calls).hasValue(2);
        assertThat(hasty.counts()).isEqualTo(new RecoveryCounts(0, 0, 1));
    }

    @Test
    void successResetsTheBudgetAndSoDoesALockThatOutlastedIt() {
        hasty.call(step(ErrorKind.OUTAGE));
        assertThatThrownBy(() -> hasty.call(step(ErrorKind.CONTENTION, ErrorKind.CONTENTION)))
                .isInstanceOf(GaveUpException.class);

        hasty.call(step(ErrorKind.OUTAGE));

        assertThat(hasty.counts()).isEqualTo(new RecoveryCounts(2, 0, 1));
    }

    @Test
    void overlappingRecoveriesCountOnceAndEndTogether() {
        Supplier<String> outer = step(ErrorKind.OUTAGE, ErrorKind.OUTAGE, ErrorKind.OUTAGE);

        assertThatThrownBy(() -> patient.call(() -> {
                    if (calls.get() == 1) {
                        patient.call(step(ErrorKind.OUTAGE));
                        signal.cancel();
                    }
                    return outer.get();
                }))
                .hasMessageStartingWith("stopped while waiting");

        assertThat(patient.counts()).isEqualTo(new RecoveryCounts(0, 0, 1));
    }

    @Test
    void stepsThatRanAtOnceEachCountTheirOwnTimeTowardsTheShareOfTimeouts() {
        // The inner step stands for another worker's, which timed out while the outer one ran.
        patient.call(() -> catchThrowable(() -> patient.call(step(ErrorKind.TIMEOUT))));

        assertThat(patient.shareInTimeouts(Duration.ZERO)).isPositive().isLessThanOrEqualTo(0.5);
    }

    @Test
    void theRunsDeadlineEndsTheWaiting() {
        Recovery late = new Recovery(Duration.ofHours(1), new Deadline(Duration.ZERO, signal));

        assertThatThrownBy(() -> late.call(step(ErrorKind.OUTAGE, ErrorKind.OUTAGE)))
                .hasMessageStartingWith("max-duration ended");
    }
}
