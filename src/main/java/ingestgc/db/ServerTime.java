package ingestgc.db;

import static org.jooq.impl.DSL.field;
import static org.jooq.impl.DSL.val;

import java.time.Duration;
import java.time.Instant;
import org.jooq.Field;
import org.jooq.impl.SQLDataType;

/** The database's clock, which decides every cutoff, lease and due time. */
public final class ServerTime {
    /** The time at which the transaction began. */
    public static final Field<Instant> NOW = field("now()", SQLDataType.INSTANT);

    /** The time at which it is read. */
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
