package ingestgc.sweep;

import static ingestgc.host.HostTables.JOB;
import static ingestgc.host.HostTables.NAMESPACE;
import static ingestgc.host.HostTables.ORGANIZATION;
import static org.jooq.impl.DSL.inline;

import ingestgc.db.Sql;
import ingestgc.hold.Pause;
import ingestgc.host.HostTables;
import ingestgc.host.JobColumns;
import ingestgc.lease.Lease;
import ingestgc.rule.Rule.About;
import ingestgc.rule.Rules;
import ingestgc.safety.SchemaHazards;
import ingestgc.webhook.Subscriptions;
import java.util.List;
import java.util.UUID;
import org.jooq.Condition;

/**
 * The transaction that deletes jobs, in order. It is sent as one message, COMMIT included, and the server starts
 * on it only when all of it has arrived. So Agentset never waits for our network or our JVM.
 *
 * <p>A check that fails raises SQLSTATE GC000, on which the server releases every lock and skips the rest.
 *
 * <p>Each statement has its own snapshot, and hands values to the next in settings that end with the transaction.
 * The promises in the comments are those of {@code docs/architecture.md}.
 */
public record DeleteTransaction(Rules rules, Bookkeeping bookkeeping) implements BatchRunner.Statements {
    /**
     * 1. Store the batch's ids in settings, so that the other steps are the same text for every batch. Here and below,
     * num_nulls only keeps the values from being sent back.
     */
    private static final String INPUT = """
            select num_nulls(set_config('ingest_gc.batch', {batch}::text, true),
                             set_config('ingest_gc.jobs', {jobs}::text, true),
                             set_config('ingest_gc.namespaces', {namespaces}::text, true),
                             set_config('ingest_gc.organizations', {organizations}::text, true),
                             set_config('ingest_gc.owner_to_await', {ownerToAwait}::text, true),
                             set_config('ingest_gc.columns', {columns}::text, true))""";

    /**
     * 2. Take the advisory lock that {@code pause} and {@code hold} wait for. Then take every table lock that will be
     * needed, or none (promise 3). Those also keep the schema as it is until the commit. LOCK TABLE needs privileges that
     * we lack, but preparing a DELETE takes its table's ROW EXCLUSIVE lock without running it.
     */
    private static final String LOCK_TABLES = """
            set constraints all immediate;
            do $$ begin
                perform from ({sharedPauseLock}) barrier;
                set local lock_timeout = 1;
                execute format('prepare %1$I as
                    with a as (delete from public.ingest_job), b as (delete from public.document),
                         c as (delete from public.namespace), d as (delete from public.organization),
                         e as (delete from ingest_gc.batch), f as (delete from ingest_gc.collected),
                         g as (delete from ingest_gc.copy), h as (delete from ingest_gc.owed)
                    select from public."Webhook", public."NamespaceWebhook", ingest_gc.hold, ingest_gc.lease, ingest_gc.noted
                    where false; deallocate %1$I', current_setting('ingest_gc.batch'));
                set local lock_timeout = 200;
                {ourRows};
            exception when lock_not_available or deadlock_detected then
                raise sqlstate 'GC000' using message = 'locked ' || sqlerrm;
            end $$""";

    /** The rule for {@code grace-empty} reads one more table. */
    private static final String LOCK_WATCH = "perform from ingest_gc_watch.note where false;\n";

    /** Our own rows come before any of Agentset's, since they may have to be waited for. */
    private static final String REMEMBER_OWNERS = """
            insert into ingest_gc.owner (namespace_id, organization_id) select * from {batchOwners}
                on conflict (namespace_id) do update set gone_since = null, erased = false""";

    /**
     * 3. Under those locks, check that this run has the lease, that there is no pause, and that the schema is still
     * safe (promise 1).
     */
    private static final String CHECK = """
            do $$ declare problems text; begin
                if {leaseHolder} is distinct from {run} then
                    raise sqlstate 'GC000' using message = 'lease-lost';
                elsif {paused} then
                    raise sqlstate 'GC000' using message = 'paused';
                end if;
                select string_agg(distinct problem, '; ') into problems from ({hazards}) hazards;
                if problems is not null then
                    raise sqlstate 'GC000' using message = 'unsafe ' || problems;
                end if;
            end $$""";

    /**
     * 4. Check that the columns are still those that the message was written for. If an owner was busy before, wait
     * for its row now, and lock the batch's counters early. This is our only wait for Agentset, and we hold none of
     * its rows yet (promise 3).
     */
    private static final String CHECK_COLUMNS_AND_AWAIT_OWNER = """
            do $$ declare awaited text[] := current_setting('ingest_gc.owner_to_await'); begin
                if {columns} <> current_setting('ingest_gc.columns')::text[] then
                    raise sqlstate 'GC000' using message = 'columns-changed';
                elsif awaited <> '{}' then
                    set local lock_timeout = 150;
                    execute format('select from public.%I where id = $1 for no key update', awaited[1]) using awaited[2];
                    perform from {batchOwners}, lateral (select from public.namespace where id = asked.id for no key update skip locked) n;
                    perform from {batchOwners}, lateral (
                        select from public.organization where id = asked.organization for no key update skip locked) o;
                end if;
            exception when lock_not_available then
                raise sqlstate 'GC000' using message = 'busy';
            end $$""";

    /**
     * 5. Lock the jobs, without waiting. Inserting a document locks its job FOR KEY SHARE, through the foreign key,
     * and only FOR UPDATE conflicts with that. So such a job is skipped, and a later insert waits for us and is then
     * refused.
     */
    private static final String LOCK_JOBS = """
            select num_nulls(set_config('ingest_gc.locked',
                array(select j.id from public.ingest_job j where {chosen} and {rowRules} for update skip locked)::text, true))""";

    /**
     * 6. Delete the locked jobs under all rules, of which one is that the job has no documents. The transaction is
     * READ COMMITTED, so this statement has a new snapshot, which shows every document that was committed before the
     * lock (promise 1). The copies, the webhooks that are owed, the history and the batch's record are all made from
     * the rows that the DELETE returns (promises 2, 4 and 5).
     */
    private static final String DELETE = """
            with owners as materialized (
                select n.id, o.id as organization, {endpoints} as endpoints
                from {batchOwners}, {ownerRows}
                where o.id = asked.organization and {ownerRules}),
            gone as (
                delete from public.ingest_job j
                where {locked} and {jobRules} and (j."namespaceId" in (select id from owners)) is true
                returning j.id, j."namespaceId" as namespace, j.status::text, {externalId} as external_id,
                          j.name, j.error, j."createdAt", {fields} as fields),
            copies as (
                insert into ingest_gc.copy (job_id, batch_id, namespace_id, fields)
                select id, {batch}, namespace, fields from gone where {undo}),
            owed as (
                insert into ingest_gc.owed (job_id, namespace_id, organization_id, name, error, created_at, endpoints, kept_until)
                select gone.id, namespace, organization, name, error, "createdAt", endpoints, {keptUntil}
                from owners join gone on namespace = owners.id where cardinality(endpoints) > 0
                returning cardinality(endpoints) as deliveries),
            collected as (
                insert into ingest_gc.collected (batch_id, namespace_id, organization_id, run_id, jobs, job_ids, statuses,
                                                 external_ids, kept_until, restorable_until, columns, relation)
                select {batch}, namespace, (select organization from owners where id = namespace), {run}, count(*),
                       array_agg(id), array_agg(status), array_agg(external_id), {keptUntil},
                       case when {undo} then now() + {undoWindow} end,
                       case when {undo} then {columns} end, 'public.ingest_job'::regclass
                from gone group by namespace returning namespace_id, jobs)
            insert into ingest_gc.batch (id, run_id, outcome, namespace_ids, jobs, queued)
            select {batch}, {run}, 'committed', array(select namespace_id from collected), array(select jobs from collected),
                   (select coalesce(sum(deliveries), 0) from owed)""";

    /**
     * 7. Lock the counters, unless step 4 did, without waiting (promise 3). Check the owners once more under their
     * locks.
     */
    private static final String LOCK_COUNTERS = """
            do $$ declare busy text; begin
                select string_agg(case when n.id is not null and o.id is null then 'o' else 'n' end || position, ' ') into busy
                from (select * from unnest({namespaces}, {organizations}) with ordinality asked (id, organization, position)
                      where id = any((select namespace_ids from ingest_gc.batch where id = {batch})::text[]) offset 0) asked
                left join lateral (select {n} from public.namespace where id = asked.id for no key update skip locked) n on true
                left join lateral (select {o} from public.organization where id = n."organizationId" for no key update skip locked) o on true
                where (o.id = asked.organization and {ownerRules}) is not true;
                if busy is not null then
                    raise sqlstate 'GC000' using message = 'busy ' || busy;
                end if;
            end $$""";

    /** 8. Move both counters by exactly what the batch's record says (promise 2), and commit. */
    private static final String COUNT_AND_COMMIT = """
            with recorded as (select * from ingest_gc.batch where id = {batch}),
            change as materialized (
                select changed.*, ({organizations})[array_position({namespaces}, changed.id)] as organization
                from recorded, unnest(namespace_ids, recorded.jobs) changed (id, jobs)),
            namespaces as (
                update public.namespace n
                set "totalIngestJobs" = "totalIngestJobs" {sign} (select jobs from change where change.id = n.id),
                    "updatedAt" = now() at time zone 'UTC'
                where id = any(array(select id from change)) returning 'namespace' as kind, id, "totalIngestJobs" as total),
            organizations as (
                update public.organization o
                set "totalIngestJobs" = "totalIngestJobs" {sign} (select sum(jobs) from change where organization = o.id)
                where id = any(array(select organization from change)) returning 'organization', id, "totalIngestJobs")
            select namespace_ids, jobs, queued, extract(epoch from clock_timestamp() - at) * 1e9 as nanos,
                   array(select kind || ' ' || total || ' ' || id from (table namespaces union all table organizations) counters
                         where total < 0) as negatives
            from recorded;
            commit""";

    /** The batch's id, for a statement in it. */
    public static final Sql BATCH = Sql.of("(select current_setting('ingest_gc.batch')::uuid)");

    /** The ids of its jobs. */
    public static final Sql JOBS = array("jobs");

    /** Its namespaces with their organizations, as the scan saw them and as the lists allowed. */
    public static final Sql BATCH_OWNERS = Sql.of("unnest({namespaces}, {organizations}) asked (id, organization)")
            .with("namespaces", array("namespaces"))
            .with("organizations", array("organizations"));

    @Override
    public Sql render(UUID run, JobColumns columns) {
        String lockWatch = rules.watchedSince().isPresent() ? LOCK_WATCH : "";
        return lockTables(Sql.of(lockWatch + REMEMBER_OWNERS).with("batchOwners", BATCH_OWNERS))
                .then(Sql.of(CHECK)
                        .with("leaseHolder", Lease.HOLDER)
                        .with("run", inline(run))
                        .with("paused", Pause.IS_ON)
                        .with("hazards", SchemaHazards.ALL))
                .then(checkColumnsAndAwaitOwner())
                .then(lockJobs())
                .then(delete(run, columns))
                .then(moveCountersAndCommit("-", rules.about(About.OWNERS)))
                .inlined();
    }

    /** Step 1, which is all that differs from batch to batch. */
    static Sql input(UUID id, Batch batch, JobColumns columns) {
        List<Candidate> owners = batch.oneOfEachNamespace();
        List<String> toAwait = batch.ownerToAwait()
                .map(owner -> List.of(owner.kind().label(), owner.id()))
                .orElse(List.of());
        return Sql.of(INPUT)
                .with("batch", id)
                .with("jobs", batch.jobs(), Candidate::id)
                .with("namespaces", owners, Candidate::namespace)
                .with("organizations", owners, Candidate::organization)
                .with("ownerToAwait", toAwait)
                .with("columns", columns.names());
    }

    /** Step 2. {@code restore} shares it, and steps 1, 4, 7 and 8. */
    public static Sql lockTables(Sql ourRows) {
        return Sql.of(LOCK_TABLES)
                .with("sharedPauseLock", Pause.TAKE_SHARED_LOCK)
                .with("ourRows", ourRows);
    }

    public static Sql checkColumnsAndAwaitOwner() {
        return Sql.of(CHECK_COLUMNS_AND_AWAIT_OWNER)
                .with("columns", JobColumns.NAMES)
                .with("batchOwners", BATCH_OWNERS);
    }

    Sql lockJobs() {
        return Sql.of(LOCK_JOBS)
                .with("chosen", HostTables.jobsAmong(JOBS))
                .with("rowRules", rules.about(About.STATUS_AGE_OR_NAMESPACE, About.OTHER_JOB_COLUMNS));
    }

    Sql delete(UUID run, JobColumns columns) {
        return Sql.of(DELETE)
                .with("batchOwners", BATCH_OWNERS)
                .with("ownerRows", HostTables.ownersOf("asked.id"))
                .with("ownerRules", rules.about(About.OWNERS))
                .with("endpoints", bookkeeping.webhooks() ? Subscriptions.ENDPOINTS : List.of())
                .with("locked", HostTables.jobsAmong(array("locked")))
                .with("jobRules", rules.aboutJob())
                .with("externalId", bookkeeping.externalIds() ? JOB.EXTERNAL_ID : Sql.of("null::text"))
                .with("fields", JobColumns.copy(bookkeeping.undo() ? columns.names() : List.of()))
                .with("undo", bookkeeping.undo())
                .with("undoWindow", bookkeeping.undoWindow())
                .with("columns", array("columns"))
                .with("keptUntil", bookkeeping.history().until())
                .with("batch", BATCH)
                .with("run", run);
    }

    /** Steps 7 and 8. The sign is + or -. */
    public static Sql moveCountersAndCommit(String sign, Condition ownerRules) {
        return Sql.of(LOCK_COUNTERS + ";\n" + COUNT_AND_COMMIT)
                .with("batch", BATCH)
                .with("namespaces", array("namespaces"))
                .with("organizations", array("organizations"))
                .with("n", HostTables.ruleColumns(NAMESPACE))
                .with("o", HostTables.ruleColumns(ORGANIZATION))
                .with("ownerRules", ownerRules)
                .with("sign", Sql.of(sign));
    }

    /** The subquery has the server parse the setting once, and not once for each row. */
    private static Sql array(String setting) {
        return Sql.of("(select current_setting('ingest_gc." + setting + "')::text[])::text[]");
    }
}
