package ingestgc.archive;

import ingestgc.archive.ColumnMapping.Layout;
import ingestgc.db.Sql;
import ingestgc.hold.Holds;
import ingestgc.host.HostTables;
import ingestgc.host.JobColumns;
import ingestgc.rule.Rules;
import ingestgc.sweep.BatchRunner;
import ingestgc.sweep.DeleteTransaction;
import ingestgc.webhook.Outbox;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;

/**
 * The transaction that puts jobs back. It is the {@link DeleteTransaction} with an INSERT in the middle: insert, use up the
 * copies, withdraw the webhooks and increment.
 *
 * @param layout of all the copies that it uses
 * @param overrides the values of {@code --set}
 * @param hold whether it also places a hold on each job
 * @param copies says which of its copies each job comes back from
 */
record RestoreTransaction(Layout layout, Map<String, String> overrides, boolean hold, List<RestoreCandidate> copies)
        implements BatchRunner.Statements {
    private static final String INPUT = """
            select num_nulls(set_config('ingest_gc.copied_jobs', {ids}::text, true),
                             set_config('ingest_gc.copied_in', {batches}::text, true))""";

    /**
     * Locks our own rows first, since another restore or a dispatcher may have them, and we wait for nothing once we
     * have locked a row of Agentset's. The two DELETEs only take their table locks.
     */
    private static final String LOCK_OUR_ROWS = """
            delete from ingest_gc.restored where false;
            delete from ingest_gc.hold where false;
            perform from ingest_gc.copy where job_id = any({jobs}) for update;
            {lockWebhooks}""";

    /** It does not wait for a transaction of Agentset's that is taking the same external id. */
    private static final String INSERT = """
            set local lock_timeout = 1;
            with source as materialized (
                select copy.ctid as row_id, wanted.id, wanted.batch, copy.namespace_id, {complete} as complete
                from unnest((select current_setting('ingest_gc.copied_jobs')::text[]),
                            (select current_setting('ingest_gc.copied_in')::uuid[])) wanted (id, batch), lateral (
                    select ctid, * from ingest_gc.copy where job_id = wanted.id and batch_id = wanted.batch offset 0) copy
                where (wanted.id in (select unnest({jobs}))) is true
                  and (copy.namespace_id in (select n.id from {asked}, {owners} where {active})) is true),
            back as (
                insert into public.ingest_job ({columns}) overriding system value
                select {values} from ingest_gc.copy where ctid = any(array(select row_id from source))
                on conflict do nothing returning id, "namespaceId"),
            used as (
                delete from ingest_gc.copy
                where ctid = any(array(select row_id from source where complete and (id in (select id from back)) is true))),
            traced as (
                insert into ingest_gc.restored (job_id, batch_id, namespace_id)
                select id, batch, namespace_id from source where (id in (select id from back)) is true
                on conflict (job_id, batch_id) do update set at = now()),
            held as ({hold}),
            counted as (select "namespaceId" as id, count(*)::int as jobs from back group by 1)
            insert into ingest_gc.batch (id, run_id, outcome, namespace_ids, jobs)
            select {batch}, {run}, 'committed', array(select id from counted), array(select jobs from counted);
            set local lock_timeout = 200;
            {withdraw}""";

    /** Cancels the webhooks of those jobs in this array that exist. One that was collected again keeps its new webhook. */
    static Sql withdrawWebhooks(Object jobs) {
        Sql present = Sql.of("array(select j.id from public.ingest_job j where {chosen})")
                .with("chosen", HostTables.jobsAmong(jobs));
        return Outbox.withdrawJobs(present, "the job was restored");
    }

    @Override
    public Optional<Sql> privateInput() {
        return overrides.isEmpty() ? Optional.empty() : Optional.of(ColumnMapping.supply(overrides));
    }

    @Override
    public Sql render(UUID run, JobColumns columns) {
        ColumnMapping mapping = new ColumnMapping(layout, columns, overrides.keySet());
        Sql toHold = Sql.of("(select 'job', id from back where {hold})").with("hold", hold);
        Sql ourRows = Sql.of(LOCK_OUR_ROWS)
                .with("jobs", DeleteTransaction.JOBS)
                .with("lockWebhooks", Outbox.lockWebhooksOf(DeleteTransaction.JOBS));
        Sql insert = Sql.of(INSERT)
                .with("columns", mapping.names())
                .with("values", mapping.values())
                .with("complete", mapping.isComplete())
                .with("jobs", DeleteTransaction.JOBS)
                .with("asked", DeleteTransaction.BATCH_OWNERS)
                .with("owners", HostTables.ownersOf("asked.id"))
                .with("active", Rules.ownersAreActive())
                .with("batch", DeleteTransaction.BATCH)
                .with("run", run)
                .with("hold", Holds.insert(toHold, Restore.HOLD))
                .with("withdraw", withdrawWebhooks(DeleteTransaction.JOBS));
        return Sql.of(INPUT)
                .with("ids", copies, RestoreCandidate::id)
                .with("batches", copies, copy -> copy.batchId().toString())
                .then(DeleteTransaction.lockTables(ourRows))
                .then(DeleteTransaction.checkColumnsAndAwaitOwner())
                .then(insert)
                .then(DeleteTransaction.moveCountersAndCommit("+", Rules.ownersAreActive()));
    }
}
