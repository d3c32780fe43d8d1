package ingestgc.hold;

import static org.jooq.impl.DSL.inline;

import ingestgc.db.Sql;

/**
 * SQL conditions for whether a hold covers something. A hold keeps jobs from being collected. Unless it has a minimum
 * age, it also keeps their records from being erased.
 */
public final class HoldConditions {
    /**
     * The first half is evaluated once, and spares the probes where there is no such hold at all. NOT IN would be
     * hashed only while the holds fit in {@code work_mem}, and beyond that would read them all for each row.
     */
    private static final String COVERS = """
            ((select exists (select from ingest_gc.hold h where h.kind = {kind} and {precheck}))
             and exists (select from ingest_gc.hold h where h.kind = {kind} and h.id = {id} and {filter} and {inForce} offset 0))""";

    public static final Sql WITHOUT_MIN_AGE = Sql.of("h.min_age = '0'");

    /** Over {@code ingest_gc.collected c}: a hold on its namespace or organization. */
    public static final Sql COLLECTED_OWNER = owner(Sql.of("c.namespace_id"), Sql.of("c.organization_id"));

    /** The same, or a hold on any of its jobs. */
    public static final Sql COLLECTED = either(COLLECTED_OWNER, job(Sql.of("any(c.job_ids)")));

    /** Over {@code ingest_gc.event e}, whose ids have a collation of their own. */
    public static final Sql EVENT = either(
            owner(Sql.of("e.namespace_id collate \"default\""), Sql.of("e.organization_id")),
            job(Sql.of("e.job_id collate \"default\"")));

    private HoldConditions() {}

    public static Sql job(Object id) {
        return covers("job", id, WITHOUT_MIN_AGE);
    }

    public static Sql owner(Object namespace, Object organization) {
        return owner(namespace, organization, WITHOUT_MIN_AGE);
    }

    /** Whether a hold h that matches the filter covers this job. */
    public static Sql job(Object id, Sql filter) {
        return covers("job", id, filter);
    }

    public static Sql owner(Object namespace, Object organization, Sql filter) {
        return either(covers("namespace", namespace, filter), covers("organization", organization, filter));
    }

    /** Over job j: a hold with a minimum age that the job has not reached. */
    public static Sql tooYoung() {
        Sql organization = Sql.of("(select \"organizationId\" from public.namespace where id = j.\"namespaceId\")");
        Sql anyMinAge = Sql.of("h.min_age > '0'");
        Sql applies = Sql.of("h.min_age > '0' and j.\"updatedAt\" > now() at time zone 'UTC' - h.min_age");
        return either(
                covers("job", Sql.of("j.id"), anyMinAge, applies),
                either(
                        covers("namespace", Sql.of("j.\"namespaceId\""), anyMinAge, applies),
                        covers("organization", organization, anyMinAge, applies)));
    }

    private static Sql covers(String kind, Object id, Sql filter) {
        return covers(kind, id, filter, filter);
    }

    /** The precheck is the part of the filter that does not depend on the job. */
    private static Sql covers(String kind, Object id, Sql precheck, Sql filter) {
        return Sql.of(COVERS)
                .with("kind", inline(kind))
                .with("id", id)
                .with("precheck", precheck)
                .with("filter", filter)
                .with("inForce", Pause.IN_FORCE);
    }

    private static Sql either(Sql one, Sql other) {
        return Sql.of("({one} or {other})").with("one", one).with("other", other);
    }
}
