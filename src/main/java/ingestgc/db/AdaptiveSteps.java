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

/** Does a long task in the database in steps, which shrink when they are slow or time out. */
public record AdaptiveSteps(AdaptiveBatchSize batchSize) {
    /** Steps of up to this many rows, each sized to take half a second. */
    public static AdaptiveSteps withMaxRows(int rows) {
        return new AdaptiveSteps(new AdaptiveBatchSize(Math.max(1, rows / 20), rows, rows, Duration.ofMillis(500)));
    }

    /** A statement for {@link #drain} that deletes the rows which meet a condition. */
    public static Sql deleting(Table<?> table, Condition which) {
        return Sql.of("delete from {table} where ctid = any(array({rows} limit {limit}))")
                .with("table", table.getQualifiedName())
                .with("rows", select(field("ctid")).from(table).where(which));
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
                if (e.kind() != ErrorKind.TIMEOUT || !batchSize.timedOut(size)) {
                    throw e;
                }
            }
        }
    }

    /**
     * Takes one step of a statement that has the part {@code limit}, and returns how many rows it returned or changed.
     */
    public int next(SqlExecutor db, Sql sql) {
        return next(size -> sql.with("limit", size).run(db));
    }

    /**
     * Takes such steps until one handles fewer rows than its limit. Returns false if the deadline came first. It always
     * takes one step, so that every run makes progress.
     */
    public boolean drain(SqlExecutor db, Sql sql, Deadline deadline) {
        return drain(deadline, limit -> sql.with("limit", limit).run(db));
    }

    /** The same for a step that is told its limit, and returns how many rows it handled. */
    public boolean drain(Deadline deadline, IntUnaryOperator step) {
        while (next(size -> step.applyAsInt(size) >= size)) {
            if (deadline.isOver()) {
                return false;
            }
        }
        return true;
    }

    /**
     * The same for a statement that removes expired rows, the oldest first, but keeps some, such as those on hold. It
     * examines at most {@code limit} rows from the time {@code from} on, after skipping {@code skip}, and returns each
     * one's time as {@code at}, and whether it was {@code kept}. So a row that is kept is examined only once.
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
