package ingestgc.hold;

import ingestgc.db.Sql;
import ingestgc.host.IdKind;
import ingestgc.schema.SchemaState;
import org.jooq.Condition;

/**
 * Builds SQL conditions that test whether a hold applies to a job, a namespace or an organization. A hold prevents jobs
 * from being collected. A hold without a minimum age also prevents their undo copies and history from being erased.
 *
 * @param holds the name of the table of holds, or a subquery that replaces the table
 */
public record HoldConditions(String holds) {
    /** The instance to use when the ingest_gc schema is up to date. */
    public static final HoldConditions ON_HOLD = new HoldConditions("ingest_gc.hold");

    /**
     * The SQL template that tests whether a matching hold exists for an id.
     *
     * <p>The first {@code exists} is evaluated only once, and avoids an index lookup per row when there are no holds of
     * the given kind. {@code NOT IN} is not used because PostgreSQL hashes its subquery only if the holds fit in
     * {@code work_mem}, and otherwise reads all holds for each row.
     */
    private static final String COVERS = """
            ((select exists (select from {holds} h where h.kind = {kind} and {minAgeFilter}))
             and exists (select from {holds} h
                         where h.kind = {kind} and h.id = ({id}) collate "default" and {minAgeFilter} and {applies}
                         offset 0))""";

    /** The first version of the ingest_gc schema in which a hold can have a minimum age. */
    private static final int MIN_AGE_SINCE = 4;

    /**
     * Returns an instance that works with the given state of the ingest_gc schema, even if the table of holds is
     * missing or outdated. This allows a dry run before the schema is created or upgraded.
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
     * Returns a condition that is true if a job has a hold without a minimum age.
     *
     * @param id an SQL expression for the job's id
     */
    public Condition job(String id) {
        return withoutMinAge(IdKind.JOB, id);
    }

    /**
     * Returns a condition that is true if a namespace or an organization has a hold without a minimum age. Both
     * arguments are SQL expressions for ids.
     */
    public Condition owner(String namespace, String organization) {
        return withoutMinAge(IdKind.NAMESPACE, namespace).or(withoutMinAge(IdKind.ORGANIZATION, organization));
    }

    private Condition ownerOf(String alias) {
        return owner(alias + ".namespace_id", alias + ".organization_id");
    }

    /**
     * Returns a condition that is true if a row's job, namespace or organization has a hold without a minimum age.
     *
     * @param alias the alias of a table with the columns {@code job_id}, {@code namespace_id} and
     *     {@code organization_id}
     */
    public Condition row(String alias) {
        return ownerOf(alias).or(job(alias + ".job_id"));
    }

    /**
     * Returns a condition that is true if the job with the alias {@code j} is younger than the minimum age of a hold on
     * the job, its namespace or its organization. The age is measured from the job's last update.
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
