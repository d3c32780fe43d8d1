package ingestgc.schedule;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import ingestgc.fixture.Programs;
import ingestgc.time.Cancellation;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** Quartz runs on the real clock, so these schedules fire every second. */
@Timeout(60)
class SweepTriggerTest {
    private static final String EVERY_SECOND = "* * * * * ?";

    private final List<Instant> starts = new CopyOnWriteArrayList<>();
    private final Cancellation cancellation = new Cancellation();
    private volatile Duration ahead = Duration.ZERO;

    /** Runs until the sweep has started so often. */
    private void run(Schedule schedule, int times, Runnable firstRun) {
        new SweepTrigger(
                        schedule,
                        () -> {
                            starts.add(Instant.now());
                            if (starts.size() == times) {
                                cancellation.cancel();
                            } else if (starts.size() == 1) {
                                firstRun.run();
                            }
                        },
                        () -> Instant.now().plus(ahead),
                        cancellation)
                .run();
    }

    private List<Long> seconds() {
        return starts.stream()
                .map(start -> start.plusMillis(5).getEpochSecond())
                .toList();
    }

    @Test
    void runsNeverOverlapAndTheTriggersThatASlowOneMissesBecomeOneRun() {
        run(Schedule.parse(EVERY_SECOND), 4, () -> Programs.pause(3_200));

        assertThat(Duration.between(starts.get(0), starts.get(1))).isGreaterThanOrEqualTo(Duration.ofMillis(3_200));
        assertThat(seconds()).hasSize(4).doesNotHaveDuplicates();
    }

    @Test
    void aTimeThatBothKindsOfDayMatchRunsOnce() {
        run(new Schedule("* * * * * ? *", "* * * ? * * *", true), 3, () -> {});

        assertThat(seconds()).hasSize(3).doesNotHaveDuplicates();
    }

    @Test
    void whereBothKindsOfDayMustMatchOneIsNotEnough() {
        run(new Schedule("* * * * * ? *", "0/2 * * ? * * *", false), 2, () -> {});

        assertThat(seconds().get(1) - seconds().get(0)).isGreaterThanOrEqualTo(2);
    }

    @Test
    void afterTheClockIsSetBackByDaysItSweepsAtTheNextScheduledTime() {
        ahead = Duration.ofDays(3);
        CompletableFuture<Void> setBack = CompletableFuture.runAsync(
                () -> {
                    assertThat(starts).isEmpty();
                    ahead = Duration.ZERO;
                },
                CompletableFuture.delayedExecutor(1_500, TimeUnit.MILLISECONDS));

        run(Schedule.parse(EVERY_SECOND), 1, () -> {});

        setBack.join();
        assertThat(starts).hasSize(1);
    }

    @Test
    void anExceptionDoesNotEndTheSchedule() {
        run(Schedule.parse(EVERY_SECOND), 2, () -> {
            throw new IllegalStateException("on purpose");
        });

        assertThat(starts).hasSize(2);
    }

    @Test
    void anErrorReachesTheCaller() {
        assertThatThrownBy(() -> run(Schedule.parse(EVERY_SECOND), 2, () -> {
                    throw new OutOfMemoryError("on purpose");
                }))
                .isInstanceOf(OutOfMemoryError.class);
        assertThat(starts).hasSize(1);
    }

    @Test
    void afterItsLastTimeItWaitsToBeCancelled() {
        CompletableFuture<Void> cancelled = CompletableFuture.runAsync(
                cancellation::cancel, CompletableFuture.delayedExecutor(300, TimeUnit.MILLISECONDS));

        run(new Schedule("0 0 0 1 1 ? 2001", "0 0 0 ? 1 * 2001", false), 1, () -> {});

        assertThat(cancellation.isCancelled()).isTrue();
        cancelled.join();
        assertThat(starts).isEmpty();
    }

    @Test
    void nothingRunsAfterCancellation() {
        cancellation.cancel();

        run(Schedule.parse(EVERY_SECOND), 1, () -> {});

        assertThat(starts).isEmpty();
    }

    @Test
    void aRunDuringWhichTheClockIsSetBackIsNotOverlapped() {

        run(Schedule.parse(EVERY_SECOND), 2, () -> {
            // Only the trigger's own clock goes forward and back. Quartz would fire within a second of its new trigger.
            ahead = Duration.ofMinutes(2);
            Programs.pause(600);
            ahead = Duration.ZERO;
            Programs.pause(2_400);
        });

        assertThat(Duration.between(starts.get(0), starts.get(1))).isGreaterThanOrEqualTo(Duration.ofSeconds(3));
    }
}
