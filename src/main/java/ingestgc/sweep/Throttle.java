package ingestgc.sweep;

import ingestgc.batch.Batch;
import ingestgc.batch.BatchOutcome;
import ingestgc.batch.BatchOutcome.Committed;
import ingestgc.batch.BatchOutcome.Stopped;
import ingestgc.batch.BatchRunner;
import ingestgc.batch.StopReason;
import ingestgc.db.Database;
import ingestgc.safety.Replicas;
import ingestgc.time.Deadline;
import ingestgc.time.Durations;
import ingestgc.time.Interval;
import ingestgc.time.TokenBucket;
import java.time.Duration;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Delays batches to enforce the {@code max-rate} and {@code max-replica-lag} settings. All waiting happens between
 * transactions.
 */
final class Throttle {
    private static final Logger LOG = LoggerFactory.getLogger(Throttle.class);
    private static final Duration POLL = Duration.ofMillis(250);

    private final Database db;
    private final SweepSettings settings;
    private final Deadline deadline;
    private final StopCheck stopCheck;
    private final TokenBucket rate;
    private final Interval lagCheck;

    Throttle(Database db, SweepSettings settings, Deadline deadline, StopCheck stopCheck) {
        this.db = db;
        this.settings = settings;
        this.deadline = deadline;
        this.stopCheck = stopCheck;
        this.rate = settings.maxRate().map(TokenBucket::new).orElse(TokenBucket.UNLIMITED);
        this.lagCheck = new Interval(POLL, deadline);
    }

    /**
     * Returns the maximum number of jobs in a batch. If {@code max-rate} is set, a batch is also limited to the
     * deletions allowed in a tenth of a second, so that deletions are spread evenly.
     */
    int maxBatchSize() {
        return Math.min(settings.batchSize(), rate.capacity());
    }

    /**
     * Waits until the limits on rate and replica lag allow {@code batch} to start, and then runs it. Only the jobs that
     * are actually deleted count towards the rate limit.
     */
    BatchOutcome run(Batch batch, BatchRunner runner) {
        int jobs = batch.jobs().size();
        if (!awaitTurn(jobs)) {
            return new Stopped(stopCheck.reason().orElse(StopReason.at(deadline)));
        }
        BatchOutcome outcome = runner.run(batch);
        rate.giveBack(jobs - (outcome instanceof Committed committed ? committed.total() : 0));
        return outcome;
    }

    /**
     * Waits until the limits on deletion rate and replica lag allow a batch of {@code jobs} jobs to start. Returns
     * false if the run must stop instead. The method is synchronized, so that one worker's wait delays all workers.
     */
    private synchronized boolean awaitTurn(int jobs) {
        awaitRate(jobs);
        settings.maxReplicaLag()
                .filter(limit -> !isStopped() && lagCheck.isDue())
                .ifPresent(this::awaitReplicas);
        rate.take(jobs);
        return !isStopped();
    }

    private boolean isStopped() {
        return deadline.isOver() || stopCheck.reason().isPresent();
    }

    /** Waits until the rate limit allows {@code jobs} more deletions, or until the run must stop. */
    private void awaitRate(int jobs) {
        // Sleep in short intervals. The wait can end early, because another worker may delete fewer jobs than it
        // reserved. mustStop queries the database, so call it only if more waiting is needed.
        while (deadline.sleep(Durations.min(POLL, rate.timeUntilAvailable(jobs)))
                && !rate.timeUntilAvailable(jobs).isZero()
                && !stopCheck.mustStop()) {}
    }

    private void awaitReplicas(Duration limit) {
        Duration lag = Replicas.lag(db);
        if (lag.compareTo(limit) > 0) {
            LOG.warn("waiting: a replica is {} behind, which exceeds max-replica-lag", Durations.format(lag));
            while (deadline.sleep(POLL)
                    && !stopCheck.mustStop()
                    && Replicas.lag(db).compareTo(limit) > 0) {}
        }
    }
}
