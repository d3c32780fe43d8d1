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
 * <p>Once an outage has outlasted that time, all later operations fail immediately. Otherwise each remaining phase of a
 * run would spend the same time on retries again.
 */
public final class Recovery {
    private static final Logger LOG = LoggerFactory.getLogger(Recovery.class);

    private static final Backoff BACKOFF = new Backoff(Duration.ofMillis(100), 2, Duration.ofSeconds(5));

    private static final RecoveryCounts SUCCEEDED = new RecoveryCounts(1, 0, 0);
    private static final RecoveryCounts FAILED = new RecoveryCounts(0, 1, 0);
    private static final RecoveryCounts EXHAUSTED = new RecoveryCounts(0, 0, 1);

    private final Duration budget;
    private final Deadline deadline;
    /**
     * The message that explains why this object stopped retrying during a database outage, or null if it has not given
     * up.
     */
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
            // If no connection was obtained, subtract the time spent waiting for one from the time allowed for retries.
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
     * Returns the fraction of a run's time that was spent on database operations that timed out. Operations can run
     * concurrently, so their combined duration can exceed {@code elapsed}. In that case, the result is a fraction of
     * the combined duration instead.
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
     * Records that a thread has finished retrying a failed database operation, and updates {@link #counts()}.
     *
     * <p>One outage can affect many threads, but should be counted only once. Retries that overlap in time therefore
     * count as a single recovery. The recovery is successful if every thread succeeds. Otherwise, the first failure is
     * counted as its outcome.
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
