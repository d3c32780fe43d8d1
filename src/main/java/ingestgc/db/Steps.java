package ingestgc.db;

import ingestgc.time.Deadline;
import ingestgc.time.Durations;
import ingestgc.time.Stride;
import java.time.Duration;
import java.time.Instant;
import java.util.Comparator;
import java.util.List;
import java.util.function.IntFunction;

/** A long task in the database, done in steps that shrink when they time out. */
public record Steps(Stride stride) {
    /** Steps of up to so many rows, each well within a brief statement's time. */
    public static Steps ofAtMost(int rows) {
        return new Steps(new Stride(Math.max(1, rows / 20), rows, rows, Duration.ofMillis(500)));
    }

    /** Takes one step, which is told its size. */
    public <T> T next(IntFunction<T> step) {
        while (true) {
            int size = stride.size();
            long start = System.nanoTime();
            try {
                T result = step.apply(size);
                stride.took(size, Durations.since(start));
                return result;
            } catch (DatabaseException e) {
                if (e.fault() != Fault.TIMEOUT || !stride.timedOut(size)) {
                    throw e;
                }
            }
        }
    }

    /** Takes one step of a statement with the part {@code most}. True if it met that many rows, so more may be left. */
    public boolean next(Session db, Sql sql) {
        return next(size -> sql.with("most", size).run(db) >= size);
    }

    /** A row that a step of {@link #walk} met: its time, and whether the step left it in place. */
    private record Met(Instant at, boolean kept) {}

    /**
     * Walks rows in the order of a time, removing most of them, until the deadline. The statement takes at most
     * {@code most} rows from the time {@code from} on, after skipping {@code skip}, and returns each one's {@code at}
     * and {@code kept}. So rows that are kept are read once, however many there are.
     */
    public void walk(Session db, Sql sql, Deadline deadline) {
        record Step(List<Met> rows, boolean full) {}
        Instant from = Instant.EPOCH;
        long skip = 0;
        while (true) {
            Sql rest = sql.with("from", from).with("skip", skip);
            Step step = next(size -> {
                List<Met> rows = rest.with("most", size).list(db, Met.class);
                return new Step(rows, rows.size() >= size);
            });
            if (!step.full() || deadline.isOver()) {
                return;
            }
            Instant last = step.rows().stream()
                    .map(Met::at)
                    .max(Comparator.naturalOrder())
                    .orElseThrow();
            skip = (last.equals(from) ? skip : 0)
                    + step.rows().stream()
                            .filter(row -> row.kept() && row.at().equals(last))
                            .count();
            from = last;
        }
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
