package ingestgc.db;

import java.time.Duration;
import java.time.Instant;
import org.jooq.Field;
import org.jooq.Name;
import org.jooq.impl.DSL;

/**
 * The length of time for which history records are kept. The history includes past runs, deleted jobs and finished
 * webhook deliveries.
 *
 * <p>A run with default settings must not delete history that an operator chose to keep for longer. Each record
 * therefore stores its own expiry time. For example, a record written with a one-year retention period is kept for a
 * year, even if later runs use a shorter default.
 *
 * @param length the minimum age at which a record is deleted
 * @param appliesToExisting whether {@code length} overrides the stored expiry times; true if the operator has set
 *     {@code history} explicitly
 */
public record Retention(Duration length, boolean appliesToExisting) {
    public Field<Instant> until() {
        return ServerTime.after(length);
    }

    /**
     * Returns the column that sorts history records in the order in which they expire. This is {@code createdAt} if the
     * retention period applies to existing records, and otherwise the column that holds each record's own expiry time.
     *
     * @param createdAt the name of the column that holds a row's creation time
     */
    public Name expiryOrder(String createdAt) {
        return DSL.name(appliesToExisting ? createdAt : "kept_until");
    }

    /**
     * Returns a SQL condition that is true for history records whose retention period has ended. The table must store
     * each record's expiry time in a {@code kept_until} column. The table also needs an index on the column named by
     * {@link #expiryOrder}.
     *
     * @param createdAt the name of the column that holds a row's creation time
     */
    public Sql hasExpired(String createdAt) {
        // The "is not null" test removes no rows. It lets the planner use a partial index that has the same test.
        return Sql.of(
                        appliesToExisting
                                ? "{at} < now() - {length}"
                                : "kept_until < now() and ({at} < now() - {length}) is true and {at} is not null")
                .with("at", DSL.name(createdAt))
                .with("length", length);
    }
}
