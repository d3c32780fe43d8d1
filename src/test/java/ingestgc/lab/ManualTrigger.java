package ingestgc.lab;

import static ingestgc.lab.Programs.unchecked;

import java.time.Duration;
import java.time.Instant;
import java.util.Optional;
import java.util.Set;
import org.awaitility.Awaitility;
import org.awaitility.core.ConditionFactory;
import org.quartz.JobKey;
import org.quartz.Scheduler;
import org.quartz.impl.SchedulerRepository;

/** Takes over the Quartz trigger of a {@code serve} in this process, whose schedule is every second. */
public final class ManualTrigger {
    private static final JobKey SWEEP = JobKey.jobKey("sweep");

    private final Scheduler scheduler;
    private long lastSecond;

    public static Set<Scheduler> schedulers() {
        return Set.copyOf(SchedulerRepository.getInstance().lookupAll());
    }

    /** Returns once the scheduler that is not among these has started, and makes no more runs by itself. */
    public ManualTrigger(Set<Scheduler> others) {
        scheduler = await().until(
                        () -> schedulers().stream()
                                .filter(one -> !others.contains(one))
                                .findFirst(),
                        Optional::isPresent)
                .orElseThrow();
        await().until(scheduler::isStarted);
        unchecked(() -> {
            scheduler.pauseJob(SWEEP);
            return null;
        });
        await().during(Duration.ofMillis(50))
                .until(() -> scheduler.getCurrentlyExecutingJobs().isEmpty());
        lastSecond = Instant.now().getEpochSecond();
    }

    /** Starts one run, as soon as one is due. */
    public void fire() {
        await().until(() -> Instant.now().getEpochSecond() > lastSecond);
        unchecked(() -> {
            scheduler.triggerJob(SWEEP);
            return null;
        });
    }

    /** The run that {@link #fire} started has reported. */
    public void finished() {
        lastSecond = Instant.now().plusMillis(5).getEpochSecond();
    }

    private static ConditionFactory await() {
        return Awaitility.await()
                .pollDelay(Duration.ZERO)
                .pollInterval(Duration.ofMillis(5))
                .atMost(Duration.ofSeconds(45));
    }
}
