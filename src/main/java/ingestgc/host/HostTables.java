package ingestgc.host;

import static java.util.stream.Collectors.toMap;
import static org.jooq.impl.DSL.select;

import ingestgc.db.DatabaseException;
import ingestgc.db.GaveUpException;
import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import ingestgc.generated.DocumentTable;
import ingestgc.generated.IngestJobTable;
import ingestgc.generated.NamespaceTable;
import ingestgc.generated.NamespaceWebhookTable;
import ingestgc.generated.OrganizationTable;
import ingestgc.generated.Public;
import ingestgc.generated.WebhookTable;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jooq.Condition;
import org.jooq.Field;
import org.jooq.QueryPart;
import org.jooq.Table;
import org.jooq.TableField;
import org.jooq.impl.DSL;

/** Agentset's tables, under the aliases by which our SQL text knows them. */
public final class HostTables {
    public static final OrganizationTable ORGANIZATION = OrganizationTable.ORGANIZATION.as("o");
    public static final NamespaceTable NAMESPACE = NamespaceTable.NAMESPACE.as("n");
    public static final IngestJobTable JOB = IngestJobTable.INGEST_JOB.as("j");
    public static final DocumentTable DOCUMENT = DocumentTable.DOCUMENT.as("d");
    public static final WebhookTable WEBHOOK = WebhookTable.WEBHOOK.as("w");
    public static final NamespaceWebhookTable WEBHOOK_SCOPE = NamespaceWebhookTable.NAMESPACE_WEBHOOK.as("x");

    /**
     * The columns that a rule may use. One that is added here needs a grant in {@code sql/role.sql} and
     * {@code sql/reader.sql}.
     */
    public static final List<Field<?>> RULE_COLUMNS = List.of(
            ORGANIZATION.ID,
            ORGANIZATION.STATUS,
            ORGANIZATION.TOTAL_INGEST_JOBS,
            ORGANIZATION.WEBHOOK_ENABLED,
            NAMESPACE.ID,
            NAMESPACE.ORGANIZATION_ID,
            NAMESPACE.STATUS,
            NAMESPACE.TOTAL_INGEST_JOBS,
            JOB.ID,
            JOB.NAMESPACE_ID,
            JOB.STATUS,
            JOB.UPDATED_AT);

    /** What else every role must be able to read, to find the documents and the endpoints. */
    public static final List<Field<?>> OTHER_SCANNED_COLUMNS = List.of(
            DOCUMENT.INGEST_JOB_ID,
            WEBHOOK.ID,
            WEBHOOK.ORGANIZATION_ID,
            WEBHOOK.TRIGGERS,
            WEBHOOK.DISABLED_AT,
            WEBHOOK_SCOPE.NAMESPACE_ID,
            WEBHOOK_SCOPE.WEBHOOK_ID);

    private HostTables() {}

    /**
     * Selects jobs j by an array of ids. After ANALYZE on a table of dead rows, all indexes that contain the id cost
     * the same. This no-op join makes the planner choose the primary key, because it can use that index's order.
     */
    public static Sql jobsAmong(Object ids) {
        return Sql.of("j.id = any({ids}) and not exists (select from (select null as id offset 0) nothing"
                        + " where nothing.id = j.id)")
                .with("ids", ids);
    }

    /** The same for one id, which is an expression. */
    public static Sql jobWithId(String id) {
        return jobsAmong(Sql.of("array[" + id + "]"));
    }

    public static Condition jobExists(String id) {
        return Sql.of("exists (select from public.ingest_job j where {job} offset 0)")
                .with("job", jobWithId(id))
                .asCondition();
    }

    /** The namespace n with this id, and its organization o, each by one probe whatever the statistics. */
    public static Sql ownersOf(String namespace) {
        return ownersOf(namespace, ruleColumns(NAMESPACE), ruleColumns(ORGANIZATION));
    }

    /** The same with only their ids and statuses, for work that does not depend on the rules. */
    public static Sql bareOwnersOf(String namespace) {
        return ownersOf(namespace, DSL.sql("id, \"organizationId\", status"), DSL.sql("id, status"));
    }

    private static Sql ownersOf(String namespace, QueryPart namespaceColumns, QueryPart organizationColumns) {
        return Sql.of("""
                lateral (select {n} from public.namespace where id = {namespace} offset 0) n,
                lateral (select {o} from public.organization where id = n."organizationId" offset 0) o""")
                .with("n", namespaceColumns)
                .with("o", organizationColumns)
                .with("namespace", Sql.of(namespace));
    }

    /** For a role that may not read the names it returns none, and the output then shows only the ids. */
    public static Map<String, String> organizationNames(SqlExecutor db, Set<String> ids) {
        record Named(String id, String name) {}
        Field<byte[]> name = Sql.customerText(DSL.left(ORGANIZATION.NAME, 40)).as("name");
        try {
            return Sql.of(select(ORGANIZATION.ID, name).from(ORGANIZATION).where(Sql.among(ORGANIZATION.ID, ids)))
                    .list(db, Named.class)
                    .stream()
                    .collect(toMap(Named::id, Named::name));
        } catch (DatabaseException | GaveUpException e) {
            return Map.of();
        }
    }

    /** Those of {@link #RULE_COLUMNS} that are this table's, as a select list. */
    public static QueryPart ruleColumns(Table<?> table) {
        return DSL.list(RULE_COLUMNS.stream()
                .filter(column -> table.equals(((TableField<?, ?>) column).getTable()))
                .map(Field::getUnqualifiedName)
                .toList());
    }

    /** The owners of job j, as {@link #ownersOf} gives them. */
    public static Sql ownersOfJob() {
        return ownersOf("j.\"namespaceId\"");
    }

    /** The name of one of these tables, without its alias. */
    public static String storedName(Table<?> aliased) {
        return Public.PUBLIC
                .tableStream()
                .filter(aliased.getClass()::isInstance)
                .findFirst()
                .orElseThrow()
                .getName();
    }
}
