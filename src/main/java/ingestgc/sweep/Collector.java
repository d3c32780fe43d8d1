package ingestgc.sweep;

import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.Ledger;
import ingestgc.db.Limits;
import ingestgc.db.Sql;
import ingestgc.rule.Rule.About;
import ingestgc.rule.Rules;
import ingestgc.sweep.Batch.Busy;
import ingestgc.sweep.Batch.Committed;
import ingestgc.sweep.Batch.Refused;
import ingestgc.sweep.Batch.TooSlow;
import ingestgc.webhook.Outbox;
import java.util.List;
import java.util.UUID;

/** The one transaction that deletes jobs: lock, delete, commit, in three round trips. */
final class Collector {
    /**
     * Only for a namespace that was busy. This is the host's own order, and no job is locked yet: waiting while
     * holding a job is never safe. The key share keeps an organization's teardown from starting in between.
     */
    private static final String WAIT = """
            select 1 from public.organization where id = {organization} for key share;
            select 1 from public.namespace where id = {namespace} for no key update;
            select 1 from public.organization where id = {organization} for no key update
            """;

    /** Never waits. FOR UPDATE is the only lock that conflicts with the one a document's insert takes on its job. */
    private static final String LOCK = """
            with owners as (
                select o."webhookEnabled" from public.namespace n join public.organization o on o.id = n."organizationId"
                where n.id = {namespace} and o.id = {organization} and {owners}
                for no key update of n, o skip locked)
            select (select holder from ingest_gc.lease) = {run} as leased,
                   exists (table owners) as owned, (table owners) as webhooks,
                   array(select j.id from public.ingest_job j
                         where exists (table owners) and j.id = any({jobs}) and {row}
                         for update skip locked)::text as jobs
            """;

    /**
     * A statement of its own, for the locked ids alone: only a snapshot taken after the lock shows a document that was
     * committed just before it. Everything else follows from the rows that the DELETE returns.
     */
    private static final String DELETE = """
            with gone as (
                delete from public.ingest_job j
                where j.id = any((select {jobs}::text[])::text[]) and j."namespaceId" is not distinct from {namespace} and {job}
                  and exists (select from public.namespace n join public.organization o on o.id = n."organizationId"
                              where n.id = {namespace} and {owners})
                returning j.id, j.name, j.error, j."createdAt"),
            {queued},
            batch as (
                insert into ingest_gc.batch (id, run_id, outcome, namespace_id, job_ids, queued)
                select {batch}, {run}, 'committed', {namespace}, coalesce(array_agg(id), array[]::text[]),
                       (select count(*) from queued) from gone
                returning cardinality(job_ids) as deleted, queued),
            namespace as (
                update public.namespace
                set "totalIngestJobs" = "totalIngestJobs" - deleted, "updatedAt" = now() at time zone 'UTC'
                from batch where id = {namespace} and deleted > 0 returning "totalIngestJobs"),
            organization as (
                update public.organization set "totalIngestJobs" = "totalIngestJobs" - deleted
                from batch where id = {organization} and deleted > 0 returning "totalIngestJobs")
            select deleted, queued::bigint, (table namespace) as namespace_total, (table organization) as organization_total
            from batch
            """;

    /** The jobs stay in the server's own notation for an array, since they only go back to it. */
    record Locked(boolean leased, boolean owned, boolean webhooks, String jobs) {}

    private final Database db;
    private final UUID run;
    private final Sql lock;
    private final Sql delete;

    Collector(Database db, Rules rules, UUID run) {
        this.db = db;
        this.run = run;
        lock = Sql.of(LOCK)
                .with("run", run)
                .with("row", rules.about(About.ROW))
                .with("owners", rules.about(About.OWNERS));
        delete = Sql.of(DELETE)
                .with("run", run)
                .with("job", rules.about(About.ROW, About.REFERRERS))
                .with("owners", rules.about(About.OWNERS));
    }

    /** Loading classes can stall a cold JVM, so it goes through the motions once with nothing to lock. */
    void rehearse() {
        Batch none = new Batch("", "", List.of());
        db.transaction(Limits.BRIEF, tx -> {
            Sql.of("savepoint rehearsal").run(tx);
            Locked locked = lock(none).one(tx, Locked.class);
            delete(UUID.randomUUID(), none, new Locked(true, true, true, locked.jobs()))
                    .one(tx, Committed.class);
            return Sql.of("rollback to rehearsal").run(tx);
        });
    }

    /** With {@code patient}, it waits briefly for a namespace and organization that the host holds. */
    Batch.Outcome collect(Batch batch, boolean patient) {
        return Ledger.once(
                db,
                run,
                id -> attempt(id, batch, patient),
                landed -> new Committed(landed.deleted(), landed.queued(), 0, 0));
    }

    private Batch.Outcome attempt(UUID id, Batch batch, boolean patient) {
        try {
            return db.pool().transaction(Limits.HOLDING, tx -> {
                Locked locked =
                        (patient ? of(batch, Sql.of(WAIT)).then(lock(batch)) : lock(batch)).one(tx, Locked.class);
                if (!locked.leased()) {
                    throw new LeaseLost();
                }
                if (!locked.owned() && !patient) {
                    return new Busy();
                }
                return locked.jobs().equals("{}")
                        ? new Committed(0, 0, 0, 0)
                        : delete(id, batch, locked).one(tx, Committed.class);
            });
        } catch (DatabaseException e) {
            return switch (e.fault()) {
                case CONTENTION -> new Busy();
                case TIMEOUT -> new TooSlow(String.valueOf(e.getMessage()));
                case REJECTED -> new Refused(String.valueOf(e.getMessage()));
                case OUTAGE, REFUSED, UNSUITABLE -> throw e;
            };
        }
    }

    Sql lock(Batch batch) {
        return of(batch, lock).with("jobs", batch.jobs());
    }

    /** Planning the outbox's part takes longer than a small batch does, so it is left out where webhooks are off. */
    Sql delete(UUID id, Batch batch, Locked locked) {
        Sql queued = locked.webhooks() ? Outbox.enqueue(batch.namespace()) : Sql.of("queued as (select where false)");
        return of(batch, delete).with("batch", id).with("jobs", locked.jobs()).with("queued", queued);
    }

    private static Sql of(Batch batch, Sql sql) {
        return sql.with("namespace", batch.namespace()).with("organization", batch.organization());
    }
}
