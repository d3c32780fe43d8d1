package ingestgc.schedule;

import static java.util.stream.Collectors.toSet;

import ingestgc.time.Cancellation;
import java.time.Duration;
import java.time.Instant;
import java.time.InstantSource;
import java.util.Collections;
import java.util.Date;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import org.jspecify.annotations.Nullable;
import org.quartz.CronScheduleBuilder;
import org.quartz.DisallowConcurrentExecution;
import org.quartz.Job;
import org.quartz.JobBuilder;
import org.quartz.JobExecutionContext;
import org.quartz.Scheduler;
import org.quartz.SchedulerException;
import org.quartz.Trigger;
import org.quartz.TriggerBuilder;
import org.quartz.impl.DirectSchedulerFactory;
import org.quartz.simpl.RAMJobStore;
import org.quartz.simpl.SimpleThreadPool;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Starts sweeps at the times given by a {@link Schedule}, using Quartz cron triggers. At most one sweep runs at a time.
 */
public final class SweepTrigger {
    private static final Logger LOG = LoggerFactory.getLogger(SweepTrigger.class);

    /**
     * The interval at which {@link #run} checks whether the clock has been set back or a sweep has thrown an
     * {@link Error}.
     */
    private static final Duration POLL = Duration.ofMillis(250);

    /**
     * How far the system clock must be set back before the next sweep is rescheduled from the new time. After a smaller
     * adjustment, the next sweep keeps its scheduled time.
     */
    private static final Duration CLOCK_SET_BACK_THRESHOLD = Duration.ofMinutes(1);

    /**
     * The Quartz job that runs a sweep if one is due. Quartz does not start the job until its previous execution has
     * ended.
     */
    @DisallowConcurrentExecution
    private final class SweepJob implements Job {
        @Override
        public void execute(JobExecutionContext context) {
            try {
                synchronized (sweeping) {
                    if (fatalError == null && !cancellation.isCancelled() && startIfDue()) {
                        sweep.run();
                    }
                }
            } catch (RuntimeException e) {
                LOG.error("the scheduled run failed", e);
            } catch (Error e) {
                // Save the error for run() to throw, because Quartz would swallow it.
                fatalError = e;
            }
        }
    }

    private final Schedule schedule;
    private final Runnable sweep;
    private final InstantSource clock;
    private final Cancellation cancellation;
    private final Object sweeping = new Object();
    private volatile @Nullable Error fatalError;
    private Instant lastStart;

    public SweepTrigger(Schedule schedule, Runnable sweep, InstantSource clock, Cancellation cancellation) {
        this.cancellation = cancellation;
        this.schedule = schedule;
        this.sweep = sweep;
        this.clock = clock;
        this.lastStart = clock.instant();
    }

    /**
     * Runs sweeps on the schedule until cancellation, and then waits for any sweep in progress to end. If a sweep
     * throws an {@link Error}, this method stops the schedule and rethrows the error.
     */
    public void run() {
        try {
            Scheduler scheduler = newScheduler();
            try {
                Instant latest = scheduleFromNow(scheduler);
                scheduler.start();
                while (fatalError == null && cancellation.sleep(POLL)) {
                    Instant now = clock.instant();
                    if (now.isBefore(latest.minus(CLOCK_SET_BACK_THRESHOLD))) {
                        LOG.warn(
                                "the clock was set back, so the next sweep is at {}",
                                schedule.next(now).orElse(null));
                        latest = scheduleFromNow(scheduler);
                    }
                    latest = Collections.max(List.of(latest, now));
                }
            } finally {
                // Wait for the current sweep by taking its lock. Quartz's shutdown(true) would wait forever if a job
                // had been assigned to a thread that had not started it yet.
                synchronized (sweeping) {
                    scheduler.shutdown(false);
                }
            }
        } catch (SchedulerException e) {
            throw new IllegalStateException(e);
        }
        Error error = fatalError;
        if (error != null) {
            throw error;
        }
    }

    private Scheduler newScheduler() throws SchedulerException {
        String name = "ingest-gc-" + UUID.randomUUID();
        DirectSchedulerFactory factory = DirectSchedulerFactory.getInstance();
        factory.createScheduler(name, name, new SimpleThreadPool(2, Thread.NORM_PRIORITY), new RAMJobStore());
        Scheduler scheduler = factory.getScheduler(name);
        scheduler.setJobFactory((fired, same) -> new SweepJob());
        return scheduler;
    }

    /**
     * Recreates the Quartz triggers so that sweeps are scheduled from the current time, and returns that time. This is
     * necessary after the system clock has been set back, because an existing trigger would still wait for the firing
     * time that it calculated earlier. The Quartz job keeps the same key, so that Quartz does not start it while an
     * earlier execution is still running.
     */
    private synchronized Instant scheduleFromNow(Scheduler scheduler) throws SchedulerException {
        lastStart = clock.instant();
        Set<Trigger> triggers = schedule.expressions().stream()
                .filter(expression -> Schedule.next(expression, lastStart).isPresent())
                .map(expression -> TriggerBuilder.newTrigger()
                        .startAt(Date.from(lastStart))
                        .withSchedule(CronScheduleBuilder.cronSchedule(expression)
                                .withMisfireHandlingInstructionFireAndProceed())
                        .build())
                .collect(toSet());
        scheduler.clear();
        scheduler.scheduleJob(
                JobBuilder.newJob(SweepJob.class).withIdentity("sweep").build(), triggers, true);
        return lastStart;
    }

    /**
     * Returns whether a sweep is due, and if so records that the sweep starts now. A sweep is due if a scheduled time
     * has passed since the last sweep started.
     *
     * <p>Quartz can fire when no sweep is due, in two cases:
     *
     * <ul>
     *   <li>Several scheduled times passed during a slow sweep. Only one further sweep is due.
     *   <li>The schedule requires both a day of the month and a weekday, such as Friday the 13th. Quartz fires on every
     *       13th, but a sweep is due only if that day is a Friday.
     * </ul>
     */
    private synchronized boolean startIfDue() {
        // Allow a small margin, because Quartz fires up to two milliseconds early.
        Instant now = clock.instant().plusMillis(5);
        boolean due = schedule.next(lastStart).filter(at -> !at.isAfter(now)).isPresent();
        lastStart = due ? now : lastStart;
        return due;
    }
}
