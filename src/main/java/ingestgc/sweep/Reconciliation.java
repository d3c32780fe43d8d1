package ingestgc.sweep;

import static ingestgc.host.Host.OWNERS;

import ingestgc.db.Database;
import ingestgc.db.Mode;
import ingestgc.db.Transaction;
import ingestgc.host.Host;
import ingestgc.rule.Eligibility;
import java.util.List;
import java.util.UUID;
import org.jooq.impl.DSL;

/** Compares {@code totalIngestJobs} with the rows, and mends it while the host goes on writing. */
public final class Reconciliation {
    /** A counter that differs from its rows. The kind is its table: namespace or organization. */
    public record Drift(String kind, String id, long stored, long actual) {}

    private Reconciliation() {}

    /** One statement, so the counters and the rows come from one snapshot. It locks nothing. */
    public static List<Drift> find(Database db, Eligibility rule) {
        String sql = Host.sql(
                """
                with jobs as (select "namespaceId" as id, count(*) as actual from public.ingest_job group by 1),
                counted as (
                    select n.id, o.id as organization, n."totalIngestJobs" as stored, coalesce(actual, 0) as actual,
                           {1} as selected
                    from {0} left join jobs on jobs.id = n.id)
                select 'namespace' as kind, id, stored, actual from counted where selected and stored <> actual
                union all
                select 'organization', o.id, o."totalIngestJobs", coalesce(sum(actual), 0)
                from public.organization o left join counted on counted.organization = o.id
                where {2} group by o.id, o."totalIngestJobs"
                having o."totalIngestJobs" <> coalesce(sum(actual), 0) and ({3} or bool_or(selected))
                order by kind, id
                """,
                OWNERS,
                rule.selected(),
                rule.organizationSelected(),
                DSL.inline(rule.selection().namespaces().isEmpty()));
        return db.transaction(
                Mode.REPORT,
                tx -> tx.list(
                        sql,
                        row -> new Drift(
                                row.text("kind"), row.text("id"), row.number("stored"), row.number("actual"))));
    }

    /**
     * The host moves a counter and its rows together, so the difference stays right where the count would not. The
     * caller has held the lease since before {@link #find}, which keeps a second fix from adding it again.
     */
    public static void fix(Database db, Drift drift, UUID holder) {
        Ledger.once(
                db, holder, id -> db.pool().transaction(Mode.HOLDING, tx -> add(tx, drift, id, holder)), landed -> 1);
    }

    /** It holds no other row of the host's while it waits for this one. */
    private static int add(Transaction tx, Drift drift, UUID id, UUID holder) {
        int leased = tx.run("""
                insert into ingest_gc.batch (id, run_id, outcome)
                select ?, holder, 'committed' from ingest_gc.lease where holder = ? for share returning id
                """, id, holder);
        if (leased == 0) {
            throw new LeaseLost();
        }
        return tx.run(
                "update public." + drift.kind() + " set \"totalIngestJobs\" = \"totalIngestJobs\" + ? where id = ?",
                drift.actual() - drift.stored(),
                drift.id());
    }
}
