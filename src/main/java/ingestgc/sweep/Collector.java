package ingestgc.sweep;

import static ingestgc.host.Host.JOB;
import static ingestgc.host.Host.OWNERS;

import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.Mode;
import ingestgc.db.Transaction;
import ingestgc.host.Host;
import ingestgc.rule.Eligibility;
import ingestgc.sweep.Batch.Busy;
import ingestgc.sweep.Batch.Collected;
import ingestgc.sweep.Batch.Failed;
import ingestgc.sweep.Batch.Outcome;
import ingestgc.sweep.Batch.TooSlow;
import ingestgc.webhook.Outbox;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.UUID;
import org.jooq.impl.DSL;

/** The one transaction that deletes jobs: lock, delete, commit, in three round trips. */
final class Collector {
    /**
     * Only for a namespace that was busy. This is the host's own order, and no job is locked yet: waiting while
     * holding a job is never safe. The key share keeps an organization's teardown from starting in between.
     */
    private static final String WAIT = """
            select from public.organization where id = ? for key share;
            select from public.namespace where id = ? for no key update;
            select from public.organization where id = ? for no key update;
            """;

    /** Never waits. FOR UPDATE is the only lock that conflicts with the one a document's insert takes on its job. */
    private static final String LOCK = """
            with owners as (
                select o."webhookEnabled" from {0} where n.id = ? and o.id = ? and {1}
                for no key update of n, o skip locked)
            select (select holder from ingest_gc.lease) = ? as leased,
                   exists (table owners) as owned, (table owners) as webhooks,
                   array(select j.id from {2}
                         where exists (table owners) and j.id = any((select ?::text[])::text[]) and {3}
                         for update skip locked) as jobs
            """;

    /**
     * A statement of its own, for the locked ids alone: only a snapshot taken after the lock shows a document that was
     * committed just before it. Everything else follows from the rows that the DELETE returns.
     */
    private static final String DELETE = """
            with gone as (
                delete from {0}
                where j.id = any((select ?::text[])::text[]) and j."namespaceId" is not distinct from ? and {1} and {2}
                  and exists (select from {3} where n.id = ? and {4})
                returning j.id, j.name, j.error, j."createdAt"),
            {5}
            batch as (
                insert into ingest_gc.batch (id, run_id, outcome, namespace_id, job_ids, queued)
                select ?, ?, 'committed', ?, coalesce(array_agg(id), array[]::text[]), {6} from gone
                returning cardinality(job_ids) as deleted, queued),
            namespace as (
                update public.namespace
                set "totalIngestJobs" = "totalIngestJobs" - deleted, "updatedAt" = now() at time zone 'UTC'
                from batch where id = ? and deleted > 0 returning "totalIngestJobs"),
            organization as (
                update public.organization set "totalIngestJobs" = "totalIngestJobs" - deleted
                from batch where id = ? and deleted > 0 returning "totalIngestJobs")
            select deleted, queued, (table namespace) as namespace_total, (table organization) as organization_total
            from batch
            """;

    /** The jobs stay in the server's own notation for an array, since they only go back to it. */
    private record Locked(boolean leased, boolean owned, boolean webhooks, String jobs) {}

    private final Database db;
    private final UUID run;
    final String lock;
    final String delete;
    private final String deleteAndEnqueue;

    Collector(Database db, Eligibility rule, UUID run) {
        this.db = db;
        this.run = run;
        lock = Host.sql(LOCK, OWNERS, rule.owners(), JOB, rule.job());
        // Planning the outbox's part takes longer than a small batch does, so it is left out where webhooks are off.
        delete = delete(rule, "", "0");
        deleteAndEnqueue = delete(rule, Outbox.ENQUEUE, "(select count(*) from queued)");
    }

    private static String delete(Eligibility rule, String enqueue, String queued) {
        return Host.sql(
                DELETE, JOB, rule.job(), rule.empty(), OWNERS, rule.owners(), DSL.raw(enqueue), DSL.raw(queued));
    }

    /** With {@code patient}, it waits briefly for a namespace and organization that the host holds. */
    Outcome collect(Batch batch, boolean patient) {
        return Ledger.once(db, run, id -> attempt(id, batch, patient), collected -> collected);
    }

    private Outcome attempt(UUID id, Batch batch, boolean patient) {
        try {
            return db.pool().transaction(Mode.HOLDING, tx -> {
                Locked locked = lock(tx, batch, patient);
                if (!locked.leased()) {
                    throw new LeaseLost();
                }
                if (!locked.owned() && !patient) {
                    return new Busy();
                }
                return locked.jobs().equals("{}") ? new Collected(0, 0) : delete(tx, id, batch, locked);
            });
        } catch (DatabaseException e) {
            return switch (e.fault()) {
                case CONTENTION -> new Busy();
                case TIMEOUT -> new TooSlow(String.valueOf(e.getMessage()));
                case REJECTED -> new Failed(String.valueOf(e.getMessage()));
                case OUTAGE, REFUSED, UNSUITABLE -> throw e;
            };
        }
    }

    private Locked lock(Transaction tx, Batch batch, boolean patient) {
        List<Object> binds = new ArrayList<>();
        if (patient) {
            Collections.addAll(binds, batch.organization(), batch.namespace(), batch.organization());
        }
        Collections.addAll(
                binds,
                batch.namespace(),
                batch.organization(),
                run,
                batch.jobs().toArray(String[]::new));
        return tx.one(
                patient ? WAIT + lock : lock,
                row -> new Locked(row.is("leased"), row.is("owned"), row.is("webhooks"), row.text("jobs")),
                binds.toArray());
    }

    private Collected delete(Transaction tx, UUID id, Batch batch, Locked locked) {
        String namespace = batch.namespace();
        List<Object> binds = new ArrayList<>(List.of(locked.jobs(), namespace, namespace));
        if (locked.webhooks()) {
            binds.add(namespace);
        }
        Collections.addAll(binds, id, run, namespace, namespace, batch.organization());
        return tx.one(
                locked.webhooks() ? deleteAndEnqueue : delete,
                row -> new Collected(
                        row.integer("deleted"),
                        row.number("queued"),
                        row.number("namespace_total"),
                        row.number("organization_total")),
                binds.toArray());
    }
}
