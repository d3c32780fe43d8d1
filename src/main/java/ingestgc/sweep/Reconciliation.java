package ingestgc.sweep;

import static org.jooq.impl.DSL.update;

import ingestgc.db.Database;
import ingestgc.db.Ledger;
import ingestgc.db.Limits;
import ingestgc.db.Sql;
import ingestgc.db.Transaction;
import ingestgc.host.HostTables;
import ingestgc.host.HostTables.OwnerTable;
import ingestgc.host.Ids;
import ingestgc.rule.Selection;
import java.util.List;
import java.util.UUID;

/** Compares {@code totalIngestJobs} with the rows, and mends it while the host goes on writing. */
public final class Reconciliation {
    /** A counter that differs from its rows. */
    public record Drift(Ids kind, String id, long stored, long actual) {}

    private Reconciliation() {}

    /** One statement, so the counters and the rows come from one snapshot. It locks nothing. */
    public static List<Drift> find(Database db, Selection selection) {
        Sql sql = Sql.of("""
                with jobs as (select "namespaceId" as id, count(*) as actual from public.ingest_job group by 1),
                counted as (
                    select n.id, o.id as organization, n."totalIngestJobs" as stored, coalesce(actual, 0) as actual,
                           {selected} as selected
                    from public.namespace n join public.organization o on o.id = n."organizationId"
                    left join jobs on jobs.id = n.id)
                select 'namespace' as kind, id, stored, actual from counted where selected and stored <> actual
                union all
                select 'organization', o.id, o."totalIngestJobs", coalesce(sum(actual), 0)
                from public.organization o left join counted on counted.organization = o.id
                where {organization} group by o.id, o."totalIngestJobs"
                having o."totalIngestJobs" <> coalesce(sum(actual), 0) and ({everyNamespace} or bool_or(selected))
                order by kind, id
                """)
                .with("selected", selection.owners())
                .with("organization", selection.organization())
                .with("everyNamespace", selection.namespaces().isEmpty());
        return sql.list(db.under(Limits.REPORT), Drift.class);
    }

    /**
     * The host moves a counter and its rows together, so the difference stays right where the count would not. The
     * caller has held the lease since before {@link #find}, which keeps a second fix from adding it again.
     */
    public static void fix(Database db, Drift drift, UUID holder) {
        Ledger.once(
                db, holder, id -> db.pool().transaction(Limits.HOLDING, tx -> add(tx, drift, id, holder)), landed -> 1);
    }

    /** It holds no other row of the host's while it waits for this one. */
    private static int add(Transaction tx, Drift drift, UUID id, UUID holder) {
        int leased = Sql.of("""
                insert into ingest_gc.batch (id, run_id, outcome)
                select {id}, holder, 'committed' from ingest_gc.lease where holder = {holder} for share
                """).with("id", id).with("holder", holder).run(tx);
        if (leased == 0) {
            throw new LeaseLost();
        }
        OwnerTable owner = drift.kind() == Ids.NAMESPACE ? HostTables.NAMESPACE : HostTables.ORGANIZATION;
        return Sql.of(update(owner)
                        .set(owner.totalIngestJobs, owner.totalIngestJobs.plus(drift.actual() - drift.stored()))
                        .where(owner.id.eq(drift.id())))
                .run(tx);
    }
}
