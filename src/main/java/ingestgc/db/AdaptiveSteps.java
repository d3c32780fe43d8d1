package ingestgc.db;

import static org.jooq.impl.DSL.field;
import static org.jooq.impl.DSL.select;

import ingestgc.time.AdaptiveBatchSize;
import ingestgc.time.Deadline;
import ingestgc.time.Durations;
import java.time.Duration;
import java.util.function.IntFunction;
import org.jooq.Condition;
import org.jooq.Table;

/** Does a long task in the database in steps, which shrink when they are slow or time out. */
public record AdaptiveSteps(AdaptiveBatchSize batchSize) {
    /** Steps of up to so many rows, each well within a brief statement's time. */
    public static AdaptiveSteps ofAtMost(int rows) {
        return new AdaptiveSteps(new AdaptiveBatchSize(Math.max(1, rows / 20), rows, rows, Duration.ofMillis(500)));
    }

    /** A statement for {@link #drain} that deletes the rows which meet a condition. */
    public static Sql deleting(Table<?> table, Condition which) {
        return Sql.of("delete from {table} where ctid = any(array({rows} limit {most}))")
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

    /** Takes one step of a statement with the part {@code most}. True if it met that many rows, so more may be left. */
    public boolean next(Session db, Sql sql) {
        return next(size -> sql.with("most", size).run(db) >= size);
    }

    /**
     * Takes steps until no row is left. Returns false if the deadline came first. It always takes one step, so that
     * every run makes progress.
     */
    public boolean drain(Session db, Sql sql, Deadline deadline) {
        while (next(db, sql)) {
            if (deadline.isOver()) {
                return false;
            }
        }
        return true;
    }
}
