package ingestgc.run;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import ingestgc.time.Cancellation;
import ingestgc.time.Durations;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class TickerTest {
    private static final Instant END = Instant.parse("2099-01-01T05:30:00Z");

    private final List<String> starts = new ArrayList<>();
    private Instant now = Instant.parse("2099-01-01T00:30:00Z");

    /** Steps the clock through five hours. */
    private void run(String schedule, Runnable firstRun) {
        new Ticker(Schedule.parse(schedule), () -> {
                    starts.add(now.toString().substring(11, 16));
                    if (starts.size() == 1) {
                        firstRun.run();
                    }
                })
                .run(() -> now, wait -> {
                    now = now.plus(Durations.max(wait, Duration.ZERO));
                    return now.isBefore(END);
                });
    }

    @Test
    void theTriggersThatASlowTaskMissesBecomeOneRun() {
        run("@hourly", () -> now = now.plus(Duration.ofMinutes(190)));

        assertThat(starts).containsExactly("01:00", "04:10", "05:00");
    }

    @Test
    void aClockThatIsSetBackRepeatsNoRun() {
        run("0 1,5 * * *", () -> now = now.minus(Duration.ofHours(1)));

        assertThat(starts).containsExactly("01:00", "05:00");
    }

    @Test
    void anExceptionDoesNotEndTheSchedule() {
        run("0 */2 * * *", () -> {
            throw new IllegalStateException("on purpose");
        });

        assertThat(starts).containsExactly("02:00", "04:00");
    }

    @Test
    void anErrorReachesTheCaller() {
        assertThatThrownBy(() -> run("@hourly", () -> {
                    throw new OutOfMemoryError("on purpose");
                }))
                .isInstanceOf(OutOfMemoryError.class);
    }

    @Test
    void afterItsLastRunItWaitsToBeCancelled() {
        run("0 0 1 1 1 ? 2099", () -> {});

        assertThat(starts).containsExactly("01:00");
        assertThat(now).isEqualTo(END);
    }

    @Test
    void nothingRunsAfterCancellation() {
        Cancellation cancellation = new Cancellation();
        cancellation.cancel();

        new Ticker(Schedule.parse("* * * * * *"), () -> starts.add("a run")).run(cancellation);

        assertThat(starts).isEmpty();
    }
}
