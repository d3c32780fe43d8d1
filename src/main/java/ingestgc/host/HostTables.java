package ingestgc.host;

import static java.util.stream.Collectors.toMap;

import ingestgc.db.DatabaseException;
import ingestgc.db.Declared;
import ingestgc.db.GaveUp;
import ingestgc.db.Session;
import ingestgc.db.Sql;
import java.time.LocalDateTime;
import java.util.Map;
import java.util.Set;
import org.jooq.Field;
import org.jooq.JSONB;
import org.jooq.impl.DefaultDataType;
import org.jooq.impl.SQLDataType;

/** The columns of Agentset's that we use. */
public final class HostTables {
    public static final OrganizationTable ORGANIZATION = new OrganizationTable();
    public static final NamespaceTable NAMESPACE = new NamespaceTable();
    public static final JobTable JOB = new JobTable();
    public static final DocumentTable DOCUMENT = new DocumentTable();
    public static final WebhookTable WEBHOOK = new WebhookTable();
    public static final ScopeTable WEBHOOK_SCOPE = new ScopeTable();

    private HostTables() {}

    /**
     * Picks jobs j by an array of ids. After ANALYZE on a table of dead rows, all indexes that contain the id cost the
     * same under our {@link TransactionProfile}. This no-op join makes the planner choose the primary key, for its order.
     */
    public static Sql jobsAmong(Object ids) {
        return Sql.of(
                        "j.id = any({ids}) and not exists (select from (select null as id offset 0) nothing where nothing.id = j.id)")
                .with("ids", ids);
    }

    /** The namespace n with this id, and its organization o, each by one probe whatever the statistics. */
    public static Sql ownersOf(String namespace) {
        return Sql.of("""
                lateral (select {n} from public.namespace where id = {namespace} offset 0) n,
                lateral (select {o} from public.organization where id = n."organizationId" offset 0) o""")
                .with("n", Access.readable(NAMESPACE))
                .with("o", Access.readable(ORGANIZATION))
                .with("namespace", Sql.of(namespace));
    }

    /** A role that may not read them gets none, and its tables show only the ids. */
    public static Map<String, String> organizationNames(Session db, Set<String> ids) {
        record Named(String id, String name) {}
        try {
            return Sql.of("select id, {name} as name from public.organization where id = any({ids})")
                    .with("name", Sql.customerText("left(name, 40)"))
                    .with("ids", ids)
                    .list(db, Named.class)
                    .stream()
                    .collect(toMap(Named::id, Named::name));
        } catch (DatabaseException | GaveUp e) {
            return Map.of();
        }
    }

    /** What a namespace and an organization have in common. */
    public abstract static class OwnerTable extends Declared {
        public final Field<String> id = text("id");
        public final Field<String> status;
        public final Field<Integer> totalIngestJobs = column("totalIngestJobs", SQLDataType.INTEGER);

        public final Field<Integer> totalDocuments = column("totalDocuments", SQLDataType.INTEGER);
        public final Field<Double> totalPages = column("totalPages", SQLDataType.DOUBLE);

        OwnerTable(String table, String alias, String statusType) {
            super("public", table, alias);
            status = column("status", new DefaultDataType<>(null, String.class, statusType));
        }
    }

    public static final class OrganizationTable extends OwnerTable {
        public final Field<Boolean> webhookEnabled = column("webhookEnabled", SQLDataType.BOOLEAN);

        public final Field<String> name = text("name");
        public final Field<Double> deletedPages = column("deletedPages", SQLDataType.DOUBLE);

        OrganizationTable() {
            super("organization", "o", "OrganizationStatus");
        }
    }

    public static final class NamespaceTable extends OwnerTable {
        public final Field<String> organizationId = text("organizationId");
        public final Field<LocalDateTime> updatedAt = column("updatedAt", SQLDataType.LOCALDATETIME);

        NamespaceTable() {
            super("namespace", "n", "NamespaceStatus");
        }
    }

    public static final class JobTable extends Declared {
        public final Field<String> id = text("id");
        public final Field<String> namespaceId = text("namespaceId");
        public final Field<String> status =
                column("status", new DefaultDataType<>(null, String.class, "IngestJobStatus"));
        public final Field<String> name = text("name");
        public final Field<String> externalId = text("externalId");
        public final Field<String> error = text("error");
        public final Field<LocalDateTime> createdAt = column("createdAt", SQLDataType.LOCALDATETIME);
        public final Field<LocalDateTime> updatedAt = column("updatedAt", SQLDataType.LOCALDATETIME);

        JobTable() {
            super("public", "ingest_job", "j");
        }
    }

    public static final class DocumentTable extends Declared {
        public final Field<String> id = text("id");
        public final Field<String> ingestJobId = text("ingestJobId");
        public final Field<String> namespaceId = text("namespaceId");
        public final Field<String> status =
                column("status", new DefaultDataType<>(null, String.class, "DocumentStatus"));
        public final Field<Double> totalPages = column("totalPages", SQLDataType.DOUBLE);
        public final Field<LocalDateTime> completedAt = column("completedAt", SQLDataType.LOCALDATETIME);

        DocumentTable() {
            super("public", "document", "d");
        }
    }

    public static final class WebhookTable extends Declared {
        public final Field<String> id = text("id");
        public final Field<String> organizationId = text("organizationId");
        public final Field<String> url = text("url");
        public final Field<String> secret = text("secret");
        public final Field<JSONB> triggers = column("triggers", SQLDataType.JSONB);
        public final Field<LocalDateTime> disabledAt = column("disabledAt", SQLDataType.LOCALDATETIME);

        WebhookTable() {
            super("public", "Webhook", "w");
        }
    }

    public static final class ScopeTable extends Declared {
        public final Field<String> namespaceId = text("namespaceId");
        public final Field<String> webhookId = text("webhookId");

        ScopeTable() {
            super("public", "NamespaceWebhook", "x");
        }
    }
}
