package ingestgc.db;

import static org.jooq.impl.DSL.field;
import static org.jooq.impl.DSL.val;

import java.time.Duration;
import java.time.Instant;
import org.jooq.Field;
import org.jooq.impl.SQLDataType;

/** The database's clock, which decides every cutoff, lease and due time. It stands still during a transaction. */
public final class ServerTime {
    public static final Field<Instant> NOW = field("now()", SQLDataType.INSTANT);

    private ServerTime() {}

    public static Field<Instant> after(Duration duration) {
        return field("(now() + {0}::interval)", SQLDataType.INSTANT, val(duration.toString()));
    }

    public static Field<Instant> ago(Duration duration) {
        return field("(now() - {0}::interval)", SQLDataType.INSTANT, val(duration.toString()));
    }
}
