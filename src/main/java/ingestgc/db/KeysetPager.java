package ingestgc.db;

import static org.jooq.impl.DSL.noCondition;
import static org.jooq.impl.DSL.select;

import ingestgc.time.AdaptiveBatchSize;
import ingestgc.time.Deadline;
import java.time.Duration;
import java.time.Instant;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jooq.Condition;
import org.jooq.Field;

/**
 * Keyset pagination. An instance walks a table's primary key once round, a window at a time: from a cursor to the end,
 * then up to the cursor. {@link #rows} pages through a query's result, and {@link #removeInOrder} through what has expired.
 */
public final class KeysetPager {
    /** The cursor before the first row. */
    public static final String START = "";

    /** The keys above {@code after}, up to and with {@code last}. There are at most {@code size} of them. */
    public record Window(String after, String last, int size) {
        public Condition holds(Field<String> key) {
            return key.gt(after).and(key.le(last));
        }
    }

    private final Database db;
    private final Declared table;
    private final Field<String> key;
    private final String origin;
    private final Steps steps = new Steps(new AdaptiveBatchSize(10_000, 25_000, 100_000, Duration.ofMillis(150)));
    private String position;
    private boolean wrapped;
    private boolean finished;

    public KeysetPager(Database db, Declared table, Field<String> key, String cursor) {
        this.db = db;
        this.table = table;
        this.key = key;
        this.origin = cursor;
        this.position = cursor;
    }

    public boolean isFinished() {
        return finished;
    }

    /** The cursor that follows the windows so far. */
    public String position() {
        return finished ? START : position;
    }

    public void keepWithin(int size) {
        steps.batchSize().keepWithin(size);
    }

    /** Hands the next window to the work, and moves on unless that answers false. */
    public void next(Predicate<Window> work) {
        position = steps.next(size -> {
            Optional<String> last = end(size);
            if (last.isPresent() && !work.test(new Window(position, last.get(), size))) {
                return position;
            }
            String next = last.orElse(START);
            finished = next.equals(origin) || (wrapped && next.equals(START));
            wrapped |= next.equals(START);
            return next;
        });
    }

    /** Goes on until it is finished, or the deadline is over: false. */
    public boolean forEach(Deadline deadline, Consumer<Window> work) {
        do {
            next(window -> {
                work.accept(window);
                return true;
            });
        } while (!finished && !deadline.isOver());
        return finished;
    }

    /** Past the last row there is no window. */
    private Optional<String> end(int size) {
        Condition rest = key.gt(position).and(wrapped ? key.le(origin) : noCondition());
        return Sql.of("select coalesce(({full} offset {size} - 1 limit 1), ({partial} limit 1))")
                .with("full", select(key).from(table).where(rest).orderBy(key))
                .with("partial", select(key).from(table).where(rest).orderBy(key.desc()))
                .with("size", size)
                .first(db, String.class);
    }

    /** The rows of every page. Each is read when it is needed, given the last row before it; a short one is the last. */
    public static <T> Stream<T> rows(int full, Function<Optional<T>, List<T>> after) {
        return Stream.iterate(
                        after.apply(Optional.empty()),
                        page -> !page.isEmpty(),
                        page -> page.size() < full ? List.of() : after.apply(Optional.of(page.get(page.size() - 1))))
                .flatMap(List::stream);
    }

    /**
     * Goes through rows in the order of a time, removing most of them, until the deadline. The statement takes at most
     * {@code most} rows from the time {@code from} on, after skipping {@code skip}, and returns each one's {@code at}
     * and {@code kept}. So rows that are kept are examined once, however many there are.
     */
    public static void removeInOrder(Session db, Sql sql, Steps steps, Deadline deadline) {
        record Met(Instant at, boolean kept) {}
        record Page(List<Met> rows, boolean full) {}
        Instant from = Instant.EPOCH;
        long skip = 0;
        while (true) {
            Sql rest = sql.with("from", from).with("skip", skip);
            Page page = steps.next(size -> {
                List<Met> rows = rest.with("most", size).list(db, Met.class);
                return new Page(rows, rows.size() >= size);
            });
            if (!page.full() || deadline.isOver()) {
                return;
            }
            Instant last = page.rows().stream()
                    .map(Met::at)
                    .max(Comparator.naturalOrder())
                    .orElseThrow();
            skip = (last.equals(from) ? skip : 0)
                    + page.rows().stream()
                            .filter(row -> row.kept() && row.at().equals(last))
                            .count();
            from = last;
        }
    }
}
