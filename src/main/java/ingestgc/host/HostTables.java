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

/**
 * Agentset's tables, with the aliases that ingest-gc's SQL uses for them, and SQL fragments for looking up their rows.
 */
public final class HostTables {
    public static final OrganizationTable ORGANIZATION = OrganizationTable.ORGANIZATION.as("o");
    public static final NamespaceTable NAMESPACE = NamespaceTable.NAMESPACE.as("n");
    public static final IngestJobTable JOB = IngestJobTable.INGEST_JOB.as("j");
    public static final DocumentTable DOCUMENT = DocumentTable.DOCUMENT.as("d");
    public static final WebhookTable WEBHOOK = WebhookTable.WEBHOOK.as("w");
    public static final NamespaceWebhookTable WEBHOOK_SCOPE = NamespaceWebhookTable.NAMESPACE_WEBHOOK.as("x");

    /**
     * The columns that the rules for selecting jobs may read. A column added to this list also needs a grant in
     * {@code sql/role.sql} and {@code sql/reader.sql}.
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

    /**
     * The columns that ingest-gc reads to find a job's documents and webhook endpoints. The database role needs the
     * {@code SELECT} privilege on these columns as well as on {@link #RULE_COLUMNS}.
     */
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
     * Returns a condition that matches the jobs whose ids are in the array {@code ids}. The condition is written so
     * that PostgreSQL finds the jobs by primary key. The query must alias {@code ingest_job} as {@code j}.
     */
    public static Sql jobsAmong(Object ids) {
        // The "not exists" clause removes no rows. It only steers the planner to the primary key.
        // ANALYZE may have run while the table held only dead rows. All indexes that contain the id then look equally
        // cheap, and the planner may choose a slow one. The clause adds a join on the id. That join favours the primary
        // key, because the primary key returns rows in id order.
        return Sql.of("j.id = any({ids}) and not exists (select from (select null as id offset 0) nothing"
                        + " where nothing.id = j.id)")
                .with("ids", ids);
    }

    /**
     * Returns a condition that matches the job with the given id. The query must alias {@code ingest_job} as {@code j}.
     *
     * @param id an SQL expression for the job's id
     */
    public static Sql jobWithId(String id) {
        return jobsAmong(Sql.of("array[" + id + "]"));
    }

    public static Condition jobExists(String id) {
        return Sql.of("exists (select from public.ingest_job j where {job} offset 0)")
                .with("job", jobWithId(id))
                .asCondition();
    }

    /**
     * Returns lateral subqueries that select a namespace as {@code n} and its organization as {@code o}. Each subquery
     * is a single index lookup, regardless of the planner's statistics.
     *
     * @param namespace an SQL expression for the namespace's id
     */
    public static Sql ownersOf(String namespace) {
        return ownersOf(namespace, ruleColumns(NAMESPACE), ruleColumns(ORGANIZATION));
    }

    /**
     * Returns lateral subqueries that select only the id and status of a namespace, as {@code n}, and of its
     * organization, as {@code o}. Use this method instead of {@link #ownersOf(String)} if the query does not need the
     * other {@link #RULE_COLUMNS}.
     */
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

    /**
     * Returns the names of the given organizations by id, truncated to 40 characters for display. Returns an empty map
     * if the query fails, for example because the role may not read the names. Commands then print the organizations'
     * ids without names.
     */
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

    /** Returns a select list of the {@link #RULE_COLUMNS} that belong to the given table. */
    public static QueryPart ruleColumns(Table<?> table) {
        return DSL.list(RULE_COLUMNS.stream()
                .filter(column -> table.equals(((TableField<?, ?>) column).getTable()))
                .map(Field::getUnqualifiedName)
                .toList());
    }

    /**
     * Returns lateral subqueries that select the namespace ({@code n}) and the organization ({@code o}) of the job
     * aliased as {@code j}.
     */
    public static Sql ownersOfJob() {
        return ownersOf("j.\"namespaceId\"");
    }

    /**
     * Returns the unaliased name of one of this class's table constants, such as {@code ingest_job} for {@link #JOB}.
     */
    public static String storedName(Table<?> aliased) {
        return Public.PUBLIC
                .tableStream()
                .filter(aliased.getClass()::isInstance)
                .findFirst()
                .orElseThrow()
                .getName();
    }
}
