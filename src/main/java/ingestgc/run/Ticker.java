package ingestgc.run;

import ingestgc.time.Cancellation;
import ingestgc.time.Durations;
import java.time.Duration;
import java.time.Instant;
import java.time.InstantSource;
import java.util.function.Predicate;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Runs a task on a {@link Schedule}, one at a time. However many triggers a slow task misses, one run follows it. */
record Ticker(Schedule schedule, Runnable task) {
    private static final Logger LOG = LoggerFactory.getLogger(Ticker.class);
    /** A sleep does not notice that the clock was set, or that the machine was suspended. */
    private static final Duration LONGEST_SLEEP = Duration.ofSeconds(30);

    /** Runs the task on this thread until cancelled. An {@link Error} ends it, and reaches the caller. */
    void run(Cancellation cancellation) {
        run(InstantSource.system(), cancellation::sleep);
    }

    /** Ends when {@code sleep} answers false. */
    void run(InstantSource clock, Predicate<Duration> sleep) {
        Instant due = dueAfter(clock.instant());
        while (sleep.test(Durations.min(Duration.between(clock.instant(), due), LONGEST_SLEEP))) {
            Instant now = clock.instant();
            if (!now.isBefore(due)) {
                due = dueAfter(now);
                try {
                    task.run();
                } catch (RuntimeException e) {
                    LOG.error("the scheduled run failed: {}", Failure.of(e).message());
                }
            }
        }
    }

    private Instant dueAfter(Instant time) {
        return schedule.next(time).orElse(Instant.MAX);
    }
}
