package ingestgc.db;

import static org.jooq.impl.DSL.field;

import java.time.Instant;
import java.util.UUID;
import org.jooq.Field;
import org.jooq.impl.SQLDataType;

/** The tables of {@code ingest_gc} that statements are composed from. The files in {@code sql/} describe them all. */
public final class Tables {
    public static final LeaseTable LEASE = new LeaseTable();
    public static final RunTable RUN = new RunTable();
    public static final CollectedTable COLLECTED = new CollectedTable();
    public static final EventTable EVENT = new EventTable();
    public static final NotedTable NOTED = new NotedTable();
    public static final KnownOwnerTable KNOWN_OWNER = new KnownOwnerTable();

    /** The database's clock. */
    public static final Field<Instant> NOW = field("now()", SQLDataType.INSTANT);

    private Tables() {}

    public static final class LeaseTable extends Declared {
        public final Field<UUID> holder = column("holder", SQLDataType.UUID);

        LeaseTable() {
            super("ingest_gc", "lease", "lease");
        }
    }

    public static final class RunTable extends Declared {
        public final Field<UUID> id = column("id", SQLDataType.UUID);
        public final Field<Instant> finishedAt = column("finished_at", SQLDataType.INSTANT);
        public final Field<String> stop = text("stop");
        public final Field<String> error = text("error");
        public final Field<Long> deleted = column("deleted", SQLDataType.BIGINT);
        public final Field<Long> skipped = column("skipped", SQLDataType.BIGINT);
        public final Field<Long> failed = column("failed", SQLDataType.BIGINT);
        public final Field<Long> sweepMillis = column("sweep_millis", SQLDataType.BIGINT);
        public final Field<Long> queued = column("queued", SQLDataType.BIGINT);
        public final Field<Long> delivered = column("delivered", SQLDataType.BIGINT);
        public final Field<Long> handedOver = column("handed_over", SQLDataType.BIGINT);
        public final Field<Long> pending = column("pending", SQLDataType.BIGINT);
        public final Field<Long> parked = column("parked", SQLDataType.BIGINT);

        public final Field<Integer> exitCode = column("exit_code", SQLDataType.INTEGER);
        public final Field<Boolean> undo = column("undo", SQLDataType.BOOLEAN);
        public final Field<String> scan = text("scan");

        RunTable() {
            super("ingest_gc", "run", "run");
        }
    }

    /** A table whose rows the namespace and organization lists can narrow. */
    public abstract static class OwnedTable extends Declared {
        public final Field<String> namespaceId = text("namespace_id");
        public final Field<String> organizationId = text("organization_id");

        OwnedTable(String table, String alias) {
            super("ingest_gc", table, alias);
        }
    }

    public static final class CollectedTable extends OwnedTable {
        public final Field<UUID> runId = column("run_id", SQLDataType.UUID);
        public final Field<Instant> at = column("at", SQLDataType.INSTANT);

        CollectedTable() {
            super("collected", "c");
        }
    }

    public static final class EventTable extends OwnedTable {
        EventTable() {
            super("event", "e");
        }
    }

    public static final class KnownOwnerTable extends OwnedTable {
        KnownOwnerTable() {
            super("owner", "owner");
        }
    }

    public static final class NotedTable extends Declared {
        public final Field<String> jobId = text("job_id");

        NotedTable() {
            super("ingest_gc", "noted", "noted");
        }
    }
}
