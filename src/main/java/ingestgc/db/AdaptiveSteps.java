package ingestgc.db;

import static org.jooq.impl.DSL.field;
import static org.jooq.impl.DSL.select;

import ingestgc.time.AdaptiveBatchSize;
import ingestgc.time.Deadline;
import ingestgc.time.Durations;
import java.time.Duration;
import java.time.Instant;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.function.IntFunction;
import java.util.function.IntUnaryOperator;
import org.jooq.Condition;
import org.jooq.Table;

/**
 * Runs a long database task as a series of small steps. The number of rows per step is reduced when a step is slow or
 * times out, and increased when a step is fast.
 */
public record AdaptiveSteps(AdaptiveBatchSize batchSize) {
    /**
     * Returns an instance that processes at most {@code rows} rows in each step of a task. It adjusts the number of
     * rows so that a step takes about half a second.
     */
    public static AdaptiveSteps withMaxRows(int rows) {
        return new AdaptiveSteps(new AdaptiveBatchSize(Math.max(1, rows / 20), rows, rows, Duration.ofMillis(500)));
    }

    /**
     * Returns a statement that deletes a limited number of the rows of {@code table} that match {@code which}. Pass the
     * statement to {@link #drain}, which sets the limit and repeats it until no matching rows remain.
     */
    public static Sql deleting(Table<?> table, Condition which) {
        return Sql.of("delete from {table} where ctid = any(array({rows} limit {limit}))")
                .with("table", table.getQualifiedName())
                .with("rows", select(field("ctid")).from(table).where(which));
    }

    /**
     * Calls {@code step} with the number of rows that it should process, and returns its result. After a statement
     * timeout, {@code step} is called again with fewer rows. If the number of rows cannot be reduced any further, the
     * timeout is rethrown.
     */
    public <T> T next(IntFunction<T> step) {
        while (true) {
            int size = batchSize.size();
            long start = System.nanoTime();
            try {
                T result = step.apply(size);
                batchSize.recordStep(size, Durations.since(start));
                return result;
            } catch (DatabaseException e) {
                if (e.kind() != ErrorKind.TIMEOUT || !batchSize.timedOut(size)) {
                    throw e;
                }
            }
        }
    }

    /**
     * Executes {@code sql} with its {@code limit} placeholder set to the number of rows to process next, and retries
     * with a lower limit after a timeout. Returns the number of rows that the statement returned or changed.
     */
    public int next(SqlExecutor db, Sql sql) {
        return next(size -> sql.with("limit", size).run(db));
    }

    /**
     * Executes {@code sql} repeatedly until no rows remain or the deadline passes. Each execution is given a maximum
     * number of rows in the {@code limit} placeholder. Returns true once an execution processes fewer rows than that,
     * or false if the deadline passes first. The statement is executed at least once, even after the deadline, so that
     * every call makes progress.
     */
    public boolean drain(SqlExecutor db, Sql sql, Deadline deadline) {
        return drain(deadline, limit -> sql.with("limit", limit).run(db));
    }

    /**
     * Calls {@code step} repeatedly until no rows remain or the deadline passes. The step receives a row limit and
     * returns the number of rows that it processed. Returns true once a step processes fewer rows than its limit, or
     * false if the deadline passed first.
     */
    public boolean drain(Deadline deadline, IntUnaryOperator step) {
        while (next(size -> step.applyAsInt(size) >= size)) {
            if (deadline.isOver()) {
                return false;
            }
        }
        return true;
    }

    /**
     * Repeatedly executes a statement that removes expired rows, oldest first, until all of them have been examined or
     * the deadline passes. The statement may keep some rows, such as those that an operator has protected with a hold.
     * The next execution skips the kept rows, so each row is examined only once.
     *
     * <p>The statement must use three placeholders. It must start at the rows whose timestamp is {@code from}, skip
     * {@code skip} rows, and examine at most {@code limit} rows. For each row examined, it must return two columns:
     * {@code at}, the row's timestamp, and {@code kept}, whether the row was kept.
     */
    public void drainOldestFirst(SqlExecutor db, Sql sql, Deadline deadline) {
        record Examined(Instant at, boolean kept) {}
        record Step(List<Examined> rows, boolean full) {}
        Instant from = Instant.EPOCH;
        long skip = 0;
        while (true) {
            Sql rest = sql.with("from", from).with("skip", skip);
            Step step = next(size -> {
                List<Examined> rows = rest.with("limit", size).list(db, Examined.class);
                return new Step(rows, rows.size() >= size);
            });
            if (!step.full() || deadline.isOver()) {
                return;
            }
            Instant last = Collections.max(step.rows(), Comparator.comparing(Examined::at))
                    .at();
            skip = (last.equals(from) ? skip : 0) + Collections.frequency(step.rows(), new Examined(last, true));
            from = last;
        }
    }
}
