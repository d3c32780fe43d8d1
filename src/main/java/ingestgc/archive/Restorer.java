package ingestgc.archive;

import static ingestgc.host.HostTables.NAMESPACE;
import static ingestgc.host.HostTables.ORGANIZATION;

import ingestgc.archive.ColumnMapping.Layout;
import ingestgc.db.Session;
import ingestgc.db.Sql;
import ingestgc.host.Candidate;
import ingestgc.host.Change;
import ingestgc.host.Counters;
import ingestgc.host.Counters.Moved;
import ingestgc.host.HostTables;
import ingestgc.host.JobColumns;
import ingestgc.rule.Rules;
import ingestgc.webhook.Outbox;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import org.jooq.Condition;
import org.jooq.impl.SQLDataType;

/**
 * The one transaction that puts jobs back: insert, use up the copies, withdraw the webhooks and increment.
 *
 * @param copies says which of its copies each job comes back from. They all have this layout.
 */
record Restorer(UUID run, Layout layout, Map<String, String> given, Map<String, Restorable> copies) implements Change {
    /** Our own rows first, so that another restore, or a sender that is making these events, is ridden out. */
    private static final String LOCK = """
            select 1 from ingest_gc.copy where job_id = any({jobs}) for update nowait;
            select 1 from ingest_gc.owed where job_id in (select unnest({jobs})) for update nowait
            """;

    /** It does not wait for a host's transaction that is taking the same external id. */
    private static final String INSERT = """
            set local lock_timeout = 1;
            with back as (
                insert into public.ingest_job ({columns}) overriding system value
                select {values} from unnest({jobs}, {batches}) wanted (id, batch), lateral (
                    select * from ingest_gc.copy where job_id = wanted.id and batch_id = wanted.batch offset 0) copy, {owners}
                where {active}
                on conflict do nothing returning id, "namespaceId"),
            used as (delete from ingest_gc.copy where job_id = any(array(select id from back))
                     and batch_id = ({batches})[array_position({jobs}, job_id)] and {complete}),
            unowed as (delete from ingest_gc.owed where (job_id in (select id from back)) is true),
            counted as (select "namespaceId" as id, count(*)::int as jobs from back group by 1)
            insert into ingest_gc.batch (id, run_id, outcome, namespace_ids, jobs)
            select {batch}, {run}, 'committed', array(select id from counted), array(select jobs from counted);
            set local lock_timeout = 200;
            {withdraw}
            """;

    static Condition ownersAreActive() {
        return Rules.active(NAMESPACE).and(Rules.active(ORGANIZATION));
    }

    @Override
    public Moved apply(Session tx, Sql opening, UUID batch, List<Candidate> jobs) {
        List<String> ids = jobs.stream().map(Candidate::id).toList();
        opening.then(Sql.of(LOCK).with("jobs", ids)).run(tx);
        ColumnMapping mapping = new ColumnMapping(layout, JobColumns.read(tx), given);
        Sql present = Sql.of("job_id = any(array(select j.id from public.ingest_job j where {chosen}))")
                .with("chosen", HostTables.jobsAmong(ids));
        Sql insert = Sql.of(INSERT)
                .with("columns", mapping.names())
                .with("values", mapping.values())
                .with("complete", mapping.isComplete())
                .with("jobs", ids)
                .with(
                        "batches",
                        ids,
                        SQLDataType.UUID,
                        id -> Objects.requireNonNull(copies.get(id)).batchId())
                .with("owners", HostTables.ownersOf("copy.namespace_id"))
                .with("active", ownersAreActive())
                .with("batch", batch)
                .with("run", run)
                .with(
                        "withdraw",
                        Outbox.withdraw(present, "the job was restored").with("most", Integer.MAX_VALUE));
        return Counters.after(tx, insert, batch, 1, ownersAreActive());
    }
}
