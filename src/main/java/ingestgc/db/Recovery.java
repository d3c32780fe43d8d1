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
 * The only layer that retries after an outage or a lock timeout. A step is repeated with backoff until it succeeds, or
 * until {@code recovery-budget} has passed since its first error. Once an outage has outlasted one budget, every later
 * step fails at once, so that a run does not spend a whole budget on each of its parts.
 */
public final class Recovery {
    private static final Logger LOG = LoggerFactory.getLogger(Recovery.class);

    private static final Backoff BACKOFF = new Backoff(Duration.ofMillis(100), 2, Duration.ofSeconds(5));

    private static final RecoveryCounts SUCCEEDED = new RecoveryCounts(1, 0, 0);
    private static final RecoveryCounts FAILED = new RecoveryCounts(0, 1, 0);
    private static final RecoveryCounts EXHAUSTED = new RecoveryCounts(0, 0, 1);

    private final Duration budget;
    private final Deadline deadline;
    /** Why an outage was given up on, once one has been. */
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

    /** The step must be safe to repeat after a COMMIT whose answer was lost. */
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
            // The wait for a connection is part of the outage.
            return recover(step, e, e.wasConnected() ? budget : budget.minus(Durations.since(start)));
        } finally {
            nanosInSteps.add(System.nanoTime() - start);
        }
    }

    /** For a step that began at this {@link System#nanoTime}, and has timed out. */
    public void countTimeout(long start) {
        nanosInTimeouts.add(System.nanoTime() - start);
    }

    /**
     * The share of this time that went into steps which then timed out. Steps that ran at once each count their own
     * time.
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
            // Even with no time left there is one retry where it may settle a lost COMMIT.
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
     * Workers that meet the same outage count as one recovery, whose outcome is that of the first to fail, if any does.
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
