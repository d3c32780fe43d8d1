package ingestgc.db;

import static org.jooq.impl.DSL.field;
import static org.jooq.impl.DSL.val;

import java.time.Duration;
import java.time.Instant;
import org.jooq.Field;
import org.jooq.impl.SQLDataType;

/**
 * SQL expressions for times based on the database server's clock. ingest-gc uses that clock rather than the local one
 * to decide when a job is old enough to delete, a lease expires or a webhook is due.
 */
public final class ServerTime {
    /** The start time of the current transaction. */
    public static final Field<Instant> NOW = field("now()", SQLDataType.INSTANT);

    /** The actual time at which the expression is evaluated. Unlike {@link #NOW}, it advances during a transaction. */
    public static final Field<Instant> CLOCK = field("clock_timestamp()", SQLDataType.INSTANT);

    private ServerTime() {}

    public static Field<Instant> after(Duration duration) {
        return field("(now() + {0}::interval)", SQLDataType.INSTANT, val(duration.toString()));
    }

    public static Field<Long> secondsSince(Field<Instant> time) {
        return field("extract(epoch from now() - {0})::bigint", Long.class, time);
    }

    public static Field<Instant> ago(Duration duration) {
        return field("(now() - {0}::interval)", SQLDataType.INSTANT, val(duration.toString()));
    }
}
