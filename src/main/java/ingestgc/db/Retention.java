package ingestgc.db;

import java.time.Duration;
import org.jooq.impl.DSL;

/**
 * How long records are remembered. Each also stores until when its own run meant to keep it, and only a length that
 * was given, rather than defaulted, may shorten that.
 */
public record Retention(Duration length, boolean given) {
    public Sql until() {
        return Sql.of("now() + {length}").with("length", length);
    }

    /** The end of a query for the rows whose time is up, the longest overdue first. They have {@code kept_until}. */
    public Sql ended(String madeAt) {
        return Sql.of(
                        given
                                ? "{at} < now() - {length} order by {at}"
                                : "kept_until < now() and ({at} < now() - {length}) is true and {at} is not null order by kept_until")
                .with("at", DSL.name(madeAt))
                .with("length", length);
    }
}
