package ingestgc.hold;

import ingestgc.db.Sql;
import ingestgc.host.IdKind;
import ingestgc.schema.SchemaState;
import org.jooq.Condition;

/**
 * Builds SQL conditions that test whether jobs are on hold. A hold is an operator's instruction not to delete a job, or
 * the jobs of a namespace or an organization.
 *
 * <p>There are two kinds of hold:
 *
 * <ul>
 *   <li>An ordinary hold protects jobs of every age. It also stops ingest-gc from erasing its records of deleted jobs,
 *       including the copies saved for {@code restore}.
 *   <li>A hold with a minimum age only delays deletion. For example, a minimum age of 30 days keeps each job until the
 *       job is 30 days old.
 * </ul>
 *
 * @param holds the name of the table of holds, or a subquery that replaces the table
 */
public record HoldConditions(String holds) {
    /**
     * The instance that reads the holds directly from the table {@code ingest_gc.hold}. It requires an up-to-date
     * ingest_gc schema. If the schema may be missing or outdated, use {@link #in} instead.
     */
    public static final HoldConditions ON_HOLD = new HoldConditions("ingest_gc.hold");

    /**
     * The SQL template that tests whether a job, namespace or organization, given by its kind and id, is on hold.
     *
     * <p>The first {@code exists} is an optimisation that PostgreSQL evaluates once per query. If there are no holds of
     * the given kind, it avoids the index lookup that the second {@code exists} makes for each row.
     *
     * <p>{@code NOT IN} is not used because it is fast only while a hash table of the holds fits in {@code work_mem}.
     * With more holds, PostgreSQL would read all of them for each row.
     */
    private static final String COVERS = """
            ((select exists (select from {holds} h where h.kind = {kind} and {minAgeFilter}))
             and exists (select from {holds} h
                         where h.kind = {kind} and h.id = ({id}) collate "default" and {minAgeFilter} and {applies}
                         offset 0))""";

    /** The first version of the ingest_gc schema whose table of holds has the column {@code min_age}. */
    private static final int MIN_AGE_SINCE = 4;

    /**
     * Returns a builder of hold conditions that is safe to use before the ingest_gc schema is created or upgraded, as
     * in a dry run. If the table of holds does not exist yet, the conditions treat nothing as on hold.
     */
    public static HoldConditions in(SchemaState schema) {
        if (!schema.tables().contains("hold")) {
            return new HoldConditions(
                    "(select '' as kind, '' as id, now() as until, interval '0' as min_age where false)");
        }
        return schema.version() < MIN_AGE_SINCE
                ? new HoldConditions("(select kind, id, until, interval '0' as min_age from ingest_gc.hold)")
                : ON_HOLD;
    }

    /**
     * Returns a condition that is true if an operator has protected the given job from deletion with a hold. The hold
     * must name the job, not its namespace or organization. Holds with an age limit are ignored (see
     * {@link #tooYoung}).
     *
     * @param id an SQL expression for the job's id
     */
    public Condition job(String id) {
        return withoutMinAge(IdKind.JOB, id);
    }

    /**
     * Returns a condition that is true if an operator has placed a hold on the given namespace or organization. Holds
     * that protect jobs only until they reach a minimum age are ignored. Both arguments are SQL expressions for ids.
     */
    public Condition owner(String namespace, String organization) {
        return withoutMinAge(IdKind.NAMESPACE, namespace).or(withoutMinAge(IdKind.ORGANIZATION, organization));
    }

    private Condition ownerOf(String alias) {
        return owner(alias + ".namespace_id", alias + ".organization_id");
    }

    /**
     * Returns a condition that is true if an operator has protected a row's job from deletion with a hold. The hold may
     * name the job, its namespace or its organization. Holds with an age limit are ignored (see {@link #tooYoung}).
     *
     * @param alias the alias of a table with the columns {@code job_id}, {@code namespace_id} and
     *     {@code organization_id}
     */
    public Condition row(String alias) {
        return ownerOf(alias).or(job(alias + ".job_id"));
    }

    /**
     * Returns a condition that is true if a job is younger than the age at which an operator allows it to be deleted.
     * The operator sets that minimum age by placing a hold on the job, its namespace or its organization. A job's age
     * is measured from its last update. The query must alias the job as {@code j}.
     */
    public Condition tooYoung() {
        return withMinAge(IdKind.JOB, "j.id")
                .or(withMinAge(IdKind.NAMESPACE, "j.\"namespaceId\""))
                .or(withMinAge(
                        IdKind.ORGANIZATION,
                        "(select \"organizationId\" from public.namespace where id = j.\"namespaceId\")"));
    }

    private Condition withoutMinAge(IdKind kind, String id) {
        return covers(kind, id, "h.min_age = '0'", Holds.IN_FORCE);
    }

    private Condition withMinAge(IdKind kind, String id) {
        return covers(
                kind,
                id,
                "h.min_age > '0'",
                Holds.IN_FORCE.and("j.\"updatedAt\" > now() at time zone 'UTC' - h.min_age"));
    }

    private Condition covers(IdKind kind, String id, String minAgeFilter, Condition applies) {
        return Sql.of(COVERS)
                .with("holds", Sql.of(holds))
                .with("kind", kind)
                .with("id", Sql.of(id))
                .with("minAgeFilter", Sql.of(minAgeFilter))
                .with("applies", applies)
                .asCondition();
    }
}
