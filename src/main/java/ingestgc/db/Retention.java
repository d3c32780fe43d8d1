package ingestgc.db;

import java.time.Duration;
import org.jooq.Name;
import org.jooq.impl.DSL;

/**
 * How long records are remembered. Each also stores until when its own run meant to keep it, and only a length that
 * was given, rather than defaulted, may shorten that.
 */
public record Retention(Duration length, boolean given) {
    public Sql until() {
        return Sql.of("now() + {length}").with("length", length);
    }

    /** The column by which rows that were made at this time fall due. */
    public Name dueBy(String madeAt) {
        return DSL.name(given ? madeAt : "kept_until");
    }

    /** Whether a row's time is up. It has {@code kept_until}, and can be found by the index on {@link #dueBy}. */
    public Sql ended(String madeAt) {
        return Sql.of(
                        given
                                ? "{at} < now() - {length}"
                                : "kept_until < now() and ({at} < now() - {length}) is true and {at} is not null")
                .with("at", DSL.name(madeAt))
                .with("length", length);
    }
}
