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

/** Runs the sweep on its {@link Schedule}, with Quartz's cron triggers and concurrency 1. */
public final class SweepTrigger {
    private static final Logger LOG = LoggerFactory.getLogger(SweepTrigger.class);

    /** How often the calling thread looks at the clock, and for an Error. */
    private static final Duration POLL = Duration.ofMillis(250);

    /** A smaller step back of the clock is simply waited out. */
    private static final Duration SET_BACK = Duration.ofMinutes(1);

    /** Quartz starts this job only when its last execution has ended. */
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
                // Quartz would swallow it.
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

    /** Returns after cancellation, when the sweep in progress has ended. An {@link Error} in a sweep is thrown here. */
    public void run() {
        try {
            Scheduler scheduler = newScheduler();
            try {
                Instant latest = scheduleFromNow(scheduler);
                scheduler.start();
                while (fatalError == null && cancellation.sleep(POLL)) {
                    Instant now = clock.instant();
                    if (now.isBefore(latest.minus(SET_BACK))) {
                        LOG.warn(
                                "the clock was set back, so the next sweep is at {}",
                                schedule.next(now).orElse(null));
                        latest = scheduleFromNow(scheduler);
                    }
                    latest = Collections.max(List.of(latest, now));
                }
            } finally {
                // Quartz's own wait never ends if a job has been handed to a thread that has not started it yet.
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
     * A trigger keeps the time at which it fires next, so after the clock was set back it must be replaced. The job
     * keeps its key, since Quartz prevents overlaps by that.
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
     * A trigger starts a sweep only if a scheduled time has come since the last one started. So the times that a slow
     * sweep missed become one run, and a schedule with both kinds of day runs only when, and as often as, it should.
     */
    private synchronized boolean startIfDue() {
        // Quartz fires up to two milliseconds early.
        Instant now = clock.instant().plusMillis(5);
        boolean due = schedule.next(lastStart).filter(at -> !at.isAfter(now)).isPresent();
        lastStart = due ? now : lastStart;
        return due;
    }
}
