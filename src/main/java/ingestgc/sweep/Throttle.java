package ingestgc.sweep;

import ingestgc.db.Database;
import ingestgc.safety.Replicas;
import ingestgc.sweep.BatchOutcome.Committed;
import ingestgc.time.Deadline;
import ingestgc.time.Durations;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Delays batches for {@code max-rate} and {@code max-replica-lag}. It waits only between transactions. */
final class Throttle {
    private static final Logger LOG = LoggerFactory.getLogger(Throttle.class);
    private static final Duration LAG_POLL = Duration.ofMillis(250);

    private final Database db;
    private final SweepSettings settings;
    private final Deadline deadline;
    private final AtomicLong nextTurn = new AtomicLong(System.nanoTime());
    private Deadline lagKnown;

    Throttle(Database db, SweepSettings settings, Deadline deadline) {
        this.db = db;
        this.settings = settings;
        this.deadline = deadline;
        this.lagKnown = deadline.within(Duration.ZERO);
    }

    /** Under a rate, a batch is a tenth of a second's worth, so that deletions are even. */
    int largestBatch() {
        return (int) Math.min(
                settings.batchSize(),
                settings.maxRate().map(rate -> Math.max(1, rate / 10)).orElse(Double.MAX_VALUE));
    }

    /**
     * Waits for the batch's turn, and runs it. The rate counts deletions, so the time for jobs that were not deleted
     * is given back.
     */
    BatchOutcome paced(int jobs, Supplier<BatchOutcome> attempt) {
        admit(jobs);
        BatchOutcome outcome = attempt.get();
        nextTurn.addAndGet(-nanosFor(jobs - (outcome instanceof Committed committed ? committed.total() : 0)));
        return outcome;
    }

    /** It is synchronized, so that one worker's wait delays them all. */
    private synchronized void admit(int jobs) {
        // It sleeps in slices, since another worker may give time back meanwhile.
        while (nextTurn.get() - System.nanoTime() > 0
                && deadline.sleep(Durations.min(LAG_POLL, Duration.ofNanos(nextTurn.get() - System.nanoTime())))) {}
        settings.maxReplicaLag().ifPresent(this::awaitReplicas);
        nextTurn.set(System.nanoTime() + nanosFor(jobs));
        if (deadline.isOver()) {
            throw new SweepStoppedException(StopReason.at(deadline));
        }
    }

    private long nanosFor(int jobs) {
        return settings.maxRate().map(rate -> (long) (jobs / rate * 1e9)).orElse(0L);
    }

    private void awaitReplicas(Duration limit) {
        if (!lagKnown.isOver() || deadline.isOver()) {
            return;
        }
        Duration lag = Replicas.lag(db);
        if (lag.compareTo(limit) > 0) {
            LOG.warn("waiting: a replica is {} behind, more than max-replica-lag", Durations.format(lag));
            while (lag.compareTo(limit) > 0 && deadline.sleep(LAG_POLL)) {
                lag = Replicas.lag(db);
            }
        }
        lagKnown = deadline.within(LAG_POLL);
    }
}
