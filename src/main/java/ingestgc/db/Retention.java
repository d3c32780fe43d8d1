package ingestgc.db;

import java.time.Duration;
import java.time.Instant;
import org.jooq.Field;
import org.jooq.Name;
import org.jooq.impl.DSL;

/**
 * How long records are kept. A record expires once it is older than {@code length}. Unless the operator has set
 * {@code history}, it also stays for the retention that it was stored with, so a run with default settings shortens
 * nothing.
 */
public record Retention(Duration length, boolean appliesToExisting) {
    public Field<Instant> until() {
        return ServerTime.after(length);
    }

    /** The column that orders rows by when they expire. The argument is the column with their time of creation. */
    public Name expiryOrder(String createdAt) {
        return DSL.name(appliesToExisting ? createdAt : "kept_until");
    }

    /**
     * Whether a row has expired. Its table must have {@code kept_until}, and an index on {@link #expiryOrder}. The test
     * for null lets the planner use a partial index.
     */
    public Sql hasExpired(String createdAt) {
        return Sql.of(
                        appliesToExisting
                                ? "{at} < now() - {length}"
                                : "kept_until < now() and ({at} < now() - {length}) is true and {at} is not null")
                .with("at", DSL.name(createdAt))
                .with("length", length);
    }
}
