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
 * Keyset pagination. An instance walks once round a table's primary key, one window of keys at a time: from a cursor to
 * the end, and then from the start up to the cursor. {@link #rows} pages through a query's result.
 */
public final class KeysetPager {
    /** The cursor before the first row. */
    public static final String START = "";

    /** The keys above {@code after}, up to and including {@code last}. There are at most {@code size} of them. */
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

    /** The cursor from which a later walk would go on. */
    public String position() {
        return finished ? START : position;
    }

    public void limitTo(int size) {
        steps.batchSize().limitTo(size);
    }

    /** Hands the next window to the work. If the work returns false, the same keys are offered again. */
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

    /** Hands over every window. Returns false if the deadline came first. */
    public boolean forEach(Deadline deadline, Consumer<Window> work) {
        do {
            next(window -> {
                work.accept(window);
                return true;
            });
        } while (!finished && !deadline.isOver());
        return finished;
    }

    /** The last key of the next window, or empty if no row is left. */
    private Optional<String> end(int size) {
        Condition rest = key.gt(position).and(wrapped ? key.le(origin) : noCondition());
        return Sql.of("select coalesce(({full} offset {size} - 1 limit 1), ({partial} limit 1))")
                .with("full", select(key).from(table).where(rest).orderBy(key))
                .with("partial", select(key).from(table).where(rest).orderBy(key.desc()))
                .with("size", size)
                .first(db, String.class);
    }

    /**
     * The rows of all pages. The function reads one page, given the last row of the page before. A page with fewer than
     * {@code full} rows is the last.
     */
    public static <T> Stream<T> rows(int full, Function<Optional<T>, List<T>> after) {
        return Stream.iterate(
                        after.apply(Optional.empty()),
                        page -> !page.isEmpty(),
                        page -> page.size() < full ? List.of() : after.apply(Optional.of(page.get(page.size() - 1))))
                .flatMap(List::stream);
    }
}
