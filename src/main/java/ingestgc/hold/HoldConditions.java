package ingestgc.hold;

import ingestgc.db.Sql;
import ingestgc.host.IdKind;
import ingestgc.schema.SchemaState;
import org.jooq.Condition;

/**
 * SQL conditions for whether a hold covers something. A hold keeps jobs from being collected. Unless it has a minimum
 * age, it also keeps their records from being erased.
 *
 * @param holds the table of holds, or a subquery that stands in for it
 */
public record HoldConditions(String holds) {
    /** Makes the conditions for a schema that is up to date. */
    public static final HoldConditions ON_HOLD = new HoldConditions("ingest_gc.hold");

    /**
     * The first half is evaluated once, and spares the probes where there is no such hold at all. NOT IN would be
     * hashed only while the holds fit in {@code work_mem}, and beyond that would read them all for each row.
     */
    private static final String COVERS = """
            ((select exists (select from {holds} h where h.kind = {kind} and {minAgeFilter}))
             and exists (select from {holds} h
                         where h.kind = {kind} and h.id = ({id}) collate "default" and {minAgeFilter} and {applies}
                         offset 0))""";

    /** The first version of our schema in which a hold can have a minimum age. */
    private static final int MIN_AGE_SINCE = 4;

    /** A dry run also works before the schema is created or upgraded. */
    public static HoldConditions in(SchemaState schema) {
        if (!schema.tables().contains("hold")) {
            return new HoldConditions(
                    "(select '' as kind, '' as id, now() as until, interval '0' as min_age where false)");
        }
        return schema.version() < MIN_AGE_SINCE
                ? new HoldConditions("(select kind, id, until, interval '0' as min_age from ingest_gc.hold)")
                : ON_HOLD;
    }

    /** A hold without a minimum age on the job whose id is this expression. */
    public Condition job(String id) {
        return withoutMinAge(IdKind.JOB, id);
    }

    /** The same on either of two owners. */
    public Condition owner(String namespace, String organization) {
        return withoutMinAge(IdKind.NAMESPACE, namespace).or(withoutMinAge(IdKind.ORGANIZATION, organization));
    }

    private Condition ownerOf(String alias) {
        return owner(alias + ".namespace_id", alias + ".organization_id");
    }

    /** Over a row of ours that has this alias and the three ids: a hold on its job or its owners. */
    public Condition row(String alias) {
        return ownerOf(alias).or(job(alias + ".job_id"));
    }

    /** Over job j: a hold on it or its owners with a minimum age that the job has not reached. */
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
