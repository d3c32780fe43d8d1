package ingestgc.db;

import static org.jooq.impl.DSL.inline;

/** Conditions for whether a hold covers something. A hold keeps jobs from collection, and their records from erasure. */
public final class OnHold {
    /**
     * The first half is evaluated once, and spares the probes where there is no such hold at all. NOT IN would be
     * hashed only while the holds fit in {@code work_mem}, and beyond that would read them all for each row.
     */
    private static final String COVERS = """
            ((select exists (select from ingest_gc.hold h where h.kind = {kind}))
             and exists (select from ingest_gc.hold h where h.kind = {kind} and h.id = {id} and {inForce} offset 0))""";

    /** Over {@code ingest_gc.collected c}: a hold on its namespace or organization. */
    public static final Sql COLLECTED_OWNER = owner(Sql.of("c.namespace_id"), Sql.of("c.organization_id"));

    /** The same, or a hold on any of its jobs. */
    public static final Sql COLLECTED = either(COLLECTED_OWNER, job(Sql.of("any(c.job_ids)")));

    /** Over {@code ingest_gc.event e}, whose ids have a collation of their own. */
    public static final Sql EVENT = either(
            owner(Sql.of("e.namespace_id collate \"default\""), Sql.of("e.organization_id")),
            job(Sql.of("e.job_id collate \"default\"")));

    private OnHold() {}

    public static Sql job(Object id) {
        return covers("job", id);
    }

    public static Sql owner(Object namespace, Object organization) {
        return either(covers("namespace", namespace), covers("organization", organization));
    }

    private static Sql covers(String kind, Object id) {
        return Sql.of(COVERS).with("kind", inline(kind)).with("id", id).with("inForce", Pause.IN_FORCE);
    }

    private static Sql either(Sql one, Sql other) {
        return Sql.of("({one} or {other})").with("one", one).with("other", other);
    }
}
