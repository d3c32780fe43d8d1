package ingestgc.db;

import java.time.Duration;
import java.time.Instant;
import org.jooq.Field;
import org.jooq.Name;
import org.jooq.impl.DSL;

/**
 * The retention period for history records, such as past runs, deleted jobs and finished webhook deliveries. A record
 * expires when it is older than {@code length}.
 *
 * <p>By default, a record is also kept until the expiry time that was stored with it, so that a run with default
 * settings never shortens an earlier retention period.
 *
 * @param appliesToExisting whether {@code length} overrides the stored expiry times, which is the case if the operator
 *     has set {@code history}
 */
public record Retention(Duration length, boolean appliesToExisting) {
    public Field<Instant> until() {
        return ServerTime.after(length);
    }

    /**
     * Returns the name of the column that sorts rows in order of expiry.
     *
     * @param createdAt the name of the column that holds a row's creation time
     */
    public Name expiryOrder(String createdAt) {
        return DSL.name(appliesToExisting ? createdAt : "kept_until");
    }

    /**
     * Returns a SQL condition that is true for rows that have expired. The table must have a {@code kept_until} column
     * and an index on {@link #expiryOrder}. The condition's {@code is not null} test allows the planner to use a
     * partial index.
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
