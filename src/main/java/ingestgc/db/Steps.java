package ingestgc.db;

import ingestgc.time.AdaptiveBatchSize;
import ingestgc.time.Deadline;
import ingestgc.time.Durations;
import java.time.Duration;
import java.util.function.IntFunction;

/** A long task in the database, done in steps that shrink when they time out. */
public record Steps(AdaptiveBatchSize batchSize) {
    /** Steps of up to so many rows, each well within a brief statement's time. */
    public static Steps ofAtMost(int rows) {
        return new Steps(new AdaptiveBatchSize(Math.max(1, rows / 20), rows, rows, Duration.ofMillis(500)));
    }

    /** Takes one step, which is told its size. */
    public <T> T next(IntFunction<T> step) {
        while (true) {
            int size = batchSize.size();
            long start = System.nanoTime();
            try {
                T result = step.apply(size);
                batchSize.took(size, Durations.since(start));
                return result;
            } catch (DatabaseException e) {
                if (e.fault() != Fault.TIMEOUT || !batchSize.timedOut(size)) {
                    throw e;
                }
            }
        }
    }

    /** Takes one step of a statement with the part {@code most}. True if it met that many rows, so more may be left. */
    public boolean next(Session db, Sql sql) {
        return next(size -> sql.with("most", size).run(db) >= size);
    }

    /** Steps until nothing is left, or the deadline is over: false. It always takes one, so that it cannot starve. */
    public boolean drain(Session db, Sql sql, Deadline deadline) {
        while (next(db, sql)) {
            if (deadline.isOver()) {
                return false;
            }
        }
        return true;
    }
}
