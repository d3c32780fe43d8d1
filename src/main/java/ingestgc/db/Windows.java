package ingestgc.db;

import static org.jooq.impl.DSL.noCondition;
import static org.jooq.impl.DSL.select;

import ingestgc.time.Deadline;
import ingestgc.time.Stride;
import java.time.Duration;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jooq.Condition;
import org.jooq.Field;

/** Walks a table's primary key once round, a window at a time: from a cursor to the end, then up to the cursor. */
public final class Windows {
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
    private final Steps steps = new Steps(new Stride(10_000, 25_000, 100_000, Duration.ofMillis(150)));
    private String position;
    private boolean wrapped;
    private boolean finished;

    public Windows(Database db, Declared table, Field<String> key, String cursor) {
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
        steps.stride().keepWithin(size);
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
}
