package ingestgc.db;

import ingestgc.time.Backoff;
import ingestgc.time.Deadline;
import ingestgc.time.Durations;
import java.time.Duration;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Retries database operations after an outage or a lock timeout. No other layer retries these errors. An operation is
 * retried with backoff until it succeeds, or until the time set by {@code recovery-budget} has passed since its first
 * error.
 *
 * <p>Once an outage has exhausted that budget, all later operations fail immediately. Otherwise each remaining phase of
 * a run would wait for the full budget again.
 */
public final class Recovery {
    private static final Logger LOG = LoggerFactory.getLogger(Recovery.class);

    private static final Backoff BACKOFF = new Backoff(Duration.ofMillis(100), 2, Duration.ofSeconds(5));

    private static final RecoveryCounts SUCCEEDED = new RecoveryCounts(1, 0, 0);
    private static final RecoveryCounts FAILED = new RecoveryCounts(0, 1, 0);
    private static final RecoveryCounts EXHAUSTED = new RecoveryCounts(0, 0, 1);

    private final Duration budget;
    private final Deadline deadline;
    /** The reason why retrying was abandoned during an outage, or null if that has not happened. */
    private volatile @Nullable String giveUpReason;

    private RecoveryCounts counts = RecoveryCounts.NONE;
    private RecoveryCounts sharedOutcome = SUCCEEDED;
    private int recovering;
    private final LongAdder nanosInSteps = new LongAdder();
    private final LongAdder nanosInTimeouts = new LongAdder();

    public Recovery(Duration budget, Deadline deadline) {
        this.budget = budget;
        this.deadline = deadline;
    }

    /**
     * Calls {@code step} and returns its result, retrying after an outage or a lock timeout. The step must be safe to
     * repeat, because it may have committed just before the connection was lost.
     *
     * @throws GaveUpException if the time allowed for retries runs out, or ran out during an earlier outage
     */
    public <T> T call(Supplier<T> step) {
        String why = giveUpReason;
        if (why != null) {
            throw new GaveUpException(why);
        }

        long start = System.nanoTime();
        try {
            return step.get();
        } catch (DatabaseException e) {
            if (e.kind() == ErrorKind.TIMEOUT) {
                countTimeout(start);
            }
            if (!isTransient(e)) {
                throw e;
            }
            // Time spent waiting in vain for a connection counts against the budget.
            return recover(step, e, e.wasConnected() ? budget : budget.minus(Durations.since(start)));
        } finally {
            nanosInSteps.add(System.nanoTime() - start);
        }
    }

    /**
     * Adds the duration of an operation that has just timed out to the total used by {@link #shareInTimeouts}.
     *
     * @param start the value of {@link System#nanoTime} when the operation began
     */
    public void countTimeout(long start) {
        nanosInTimeouts.add(System.nanoTime() - start);
    }

    /**
     * Returns the fraction of time that was spent on operations that timed out. The fraction is relative to
     * {@code elapsed} or to the total duration of all operations, whichever is greater. The total can be greater
     * because concurrent operations are counted separately.
     */
    public double shareInTimeouts(Duration elapsed) {
        return (double) nanosInTimeouts.sum() / Math.max(elapsed.toNanos(), nanosInSteps.sum());
    }

    public Duration timeLeft() {
        return deadline.remaining();
    }

    public boolean hasGivenUp() {
        return giveUpReason != null;
    }

    public synchronized RecoveryCounts counts() {
        return counts;
    }

    private <T> T recover(Supplier<T> step, DatabaseException first, Duration left) {
        Deadline until = deadline.within(left);
        DatabaseException last = first;
        RecoveryCounts outcome = FAILED;
        begin();
        try {
            // If the connection was established, retry once even when no time is left. The retry may find out whether
            // an interrupted COMMIT succeeded.
            for (int failures = 1; (failures == 1 && first.wasConnected()) || !until.isOver(); failures++) {
                Duration wait = Durations.min(BACKOFF.after(failures), until.remaining());
                LOG.warn("{}; trying again in {}", last.getMessage(), Durations.format(wait));
                until.sleep(wait);
                try {
                    T result = step.get();
                    outcome = SUCCEEDED;
                    return result;
                } catch (DatabaseException e) {
                    if (!isTransient(e)) {
                        throw e;
                    }
                    last = e;
                }
                if (giveUpReason != null) {
                    break;
                }
            }
            outcome = EXHAUSTED;
            throw giveUp(last);
        } finally {
            end(outcome);
        }
    }

    private static boolean isTransient(DatabaseException error) {
        return error.kind() == ErrorKind.OUTAGE || error.kind() == ErrorKind.CONTENTION;
    }

    private GaveUpException giveUp(DatabaseException last) {
        String why = deadline.isCancelled()
                ? "stopped while waiting for the database"
                : deadline.isOver()
                        ? "max-duration ended while waiting for the database"
                        : "the recovery budget of " + Durations.format(budget) + " ran out";
        String message = why + "; the last error was: " + last.getMessage();
        if (last.kind() == ErrorKind.OUTAGE) {
            giveUpReason = message;
        }
        return new GaveUpException(message);
    }

    private synchronized void begin() {
        recovering++;
    }

    /**
     * Records the outcome of one thread's retries. Threads that retry at the same time, during one outage, are counted
     * as a single recovery. That recovery counts as successful only if all of the threads succeed, and otherwise takes
     * the outcome of the first to fail.
     */
    private synchronized void end(RecoveryCounts outcome) {
        if (sharedOutcome.equals(SUCCEEDED)) {
            sharedOutcome = outcome;
        }
        if (--recovering == 0) {
            counts = counts.plus(sharedOutcome);
            sharedOutcome = SUCCEEDED;
        }
    }
}
