package ingestgc.db;

import static org.jooq.impl.DSL.noCondition;
import static org.jooq.impl.DSL.select;

import ingestgc.time.AdaptiveBatchSize;
import ingestgc.time.Deadline;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jooq.Condition;
import org.jooq.Field;
import org.jooq.Table;

/**
 * Iterates over a table's primary key in consecutive ranges, called windows, using keyset pagination. The iteration
 * starts after a given cursor, continues to the end of the table, and then wraps around to cover the keys up to the
 * cursor. The static method {@link #rows} pages through the result of a query instead.
 */
public final class KeysetPager {
    /** The cursor value that denotes the start of the table, before the first row. */
    public static final String START = "";

    /**
     * A range of primary keys, from {@code after} (exclusive) to {@code last} (inclusive). The range contains at most
     * {@code size} keys.
     */
    public record Window(String after, String last, int size) {
        public Condition contains(Field<String> key) {
            return key.gt(after).and(key.le(last));
        }
    }

    private final Database db;
    private final Table<?> table;
    private final Field<String> key;
    private final String origin;
    private final AdaptiveSteps steps =
            new AdaptiveSteps(new AdaptiveBatchSize(10_000, 25_000, 100_000, Duration.ofMillis(150)));
    private String position;
    private boolean wrapped;
    private boolean finished;

    public KeysetPager(Database db, Table<?> table, Field<String> key, String cursor) {
        this.db = db;
        this.table = table;
        this.key = key;
        this.origin = cursor;
        this.position = cursor;
    }

    public boolean isFinished() {
        return finished;
    }

    /**
     * Returns the primary key after which a later pager should resume, or {@link #START} if this pager has covered the
     * whole table.
     */
    public String position() {
        return finished ? START : position;
    }

    public void limitTo(int size) {
        steps.batchSize().limitTo(size);
    }

    /**
     * Passes the table's next range of primary keys to {@code work}, and advances past the range if {@code work}
     * returns true. If it returns false, the next call starts from the same position.
     */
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

    /**
     * Passes each of the table's remaining ranges of primary keys to {@code work}. Returns true if the whole table was
     * covered, or false if the deadline passed first.
     */
    public boolean forEach(Deadline deadline, Consumer<Window> work) {
        do {
            next(window -> {
                work.accept(window);
                return true;
            });
        } while (!finished && !deadline.isOver());
        return finished;
    }

    /** Returns the primary key that ends the next range of at most {@code size} rows, or empty if no rows remain. */
    private Optional<String> end(int size) {
        Condition rest = key.gt(position).and(wrapped ? key.le(origin) : noCondition());
        return Sql.of("select coalesce(({full} offset {size} - 1 limit 1), ({partial} limit 1))")
                .with("full", select(key).from(table).where(rest).orderBy(key))
                .with("partial", select(key).from(table).where(rest).orderBy(key.desc()))
                .with("size", size)
                .first(db, String.class);
    }

    /**
     * Returns a stream of all rows of a paginated query, fetching further pages as they are needed.
     *
     * @param full the page size; a page with fewer rows is the last page
     * @param after fetches the page that follows the given row, or the first page if its argument is empty
     */
    public static <T> Stream<T> rows(int full, Function<Optional<T>, List<T>> after) {
        return Stream.iterate(
                        after.apply(Optional.empty()),
                        page -> !page.isEmpty(),
                        page -> page.size() < full ? List.of() : after.apply(Optional.of(page.get(page.size() - 1))))
                .flatMap(List::stream);
    }
}
