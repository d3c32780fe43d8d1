package ingestgc.db;

import java.time.Duration;
import java.time.Instant;
import org.jooq.Field;
import org.jooq.Name;
import org.jooq.impl.DSL;

/**
 * The retention period for history records, such as those of past runs, deleted jobs and finished webhook deliveries.
 *
 * <p>Each record stores an expiry time, which was computed from the retention period in force at the time. By default,
 * a record expires once that time has passed and the record is older than {@code length}. A run with default settings
 * therefore never shortens a longer period that was configured earlier.
 *
 * @param appliesToExisting whether to ignore the stored expiry times and use only {@code length}; true if the operator
 *     has given the {@code history} setting a value
 */
public record Retention(Duration length, boolean appliesToExisting) {
    public Field<Instant> until() {
        return ServerTime.after(length);
    }

    /**
     * Returns the name of the column by which to sort history records so that the first to expire comes first.
     *
     * @param createdAt the name of the column that holds a row's creation time
     */
    public Name expiryOrder(String createdAt) {
        return DSL.name(appliesToExisting ? createdAt : "kept_until");
    }

    /**
     * Returns a SQL condition that is true for history records whose retention period has ended. The table must have a
     * {@code kept_until} column, and an index on the column that {@link #expiryOrder} returns. The condition repeats
     * that the creation time is not null, so that the planner can use a partial index with that predicate.
     *
     * @param createdAt the name of the column that holds a row's creation time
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
