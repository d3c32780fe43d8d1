package ingestgc.sweep;

import ingestgc.db.Database;
import ingestgc.host.Replicas;
import ingestgc.sweep.BatchOutcome.Committed;
import ingestgc.time.Deadline;
import ingestgc.time.Durations;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** When the next batch may start. Every pause falls between transactions. */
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

    /** Makes the attempt in its turn. The rate is of deletions, so jobs that stay do not use up a paced run. */
    BatchOutcome paced(int jobs, Supplier<BatchOutcome> attempt) {
        admit(jobs);
        BatchOutcome outcome = attempt.get();
        nextTurn.addAndGet(-nanosFor(jobs - (outcome instanceof Committed committed ? committed.total() : 0)));
        return outcome;
    }

    /** Workers queue here, so one pause holds them all. */
    private synchronized void admit(int jobs) {
        // In slices, so that another worker's refund ends the wait.
        while (nextTurn.get() - System.nanoTime() > 0
                && deadline.sleep(Durations.min(LAG_POLL, Duration.ofNanos(nextTurn.get() - System.nanoTime())))) {}
        settings.maxReplicaLag().ifPresent(this::awaitReplicas);
        nextTurn.set(System.nanoTime() + nanosFor(jobs));
        if (deadline.isOver()) {
            throw new Halt(Stop.at(deadline));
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
            LOG.warn("pausing: a replica is {} behind, more than max-replica-lag", Durations.format(lag));
            while (lag.compareTo(limit) > 0 && deadline.sleep(LAG_POLL)) {
                lag = Replicas.lag(db);
            }
        }
        lagKnown = deadline.within(LAG_POLL);
    }
}
