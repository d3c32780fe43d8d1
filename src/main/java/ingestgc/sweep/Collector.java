package ingestgc.sweep;

import static ingestgc.host.HostTables.JOB;

import ingestgc.db.Pause;
import ingestgc.db.Session;
import ingestgc.db.Sql;
import ingestgc.host.Candidate;
import ingestgc.host.Change;
import ingestgc.host.Counters;
import ingestgc.host.Counters.Moved;
import ingestgc.host.Hazards;
import ingestgc.host.HostTables;
import ingestgc.host.JobColumns;
import ingestgc.host.Safety;
import ingestgc.rule.Rule.About;
import ingestgc.rule.Rules;
import ingestgc.webhook.Routes;
import java.util.List;
import java.util.UUID;

/** The one transaction that deletes jobs: lock, then delete, record and decrement, then commit. */
record Collector(Rules rules, UUID run, Keeping keeping) implements Change {
    /** Never waits. FOR UPDATE is the only lock that conflicts with the one a document's insert takes on its job. */
    private static final String LOCK = """
            select array(select j.id from public.ingest_job j where {chosen} and {rules} for update skip locked)::text as jobs,
                   (select holder from ingest_gc.lease) = {run} as leased, {paused} as paused,
                   array(select problem from ({hazards}) hazards) as hazards, {columns} as columns
            """;

    /**
     * A statement of its own, for the locked ids alone: only a snapshot taken after the lock shows a document that was
     * committed just before it. Everything else follows from the rows that the DELETE returns.
     */
    private static final String DELETE = """
            with owners as materialized (
                select n.id, o.id as organization, {endpoints} as endpoints
                from unnest({namespaces}) asked (id), {ownersOfAsked} where {ownerRules}),
            gone as (
                delete from public.ingest_job j
                where {chosen} and {rules} and (j."namespaceId" in (select id from owners)) is true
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
                       case when {undo} then now() + {undoWindow} end, case when {undo} then {columns} end, 'public.ingest_job'::regclass
                from gone group by namespace returning namespace_id, organization_id, jobs),
            known as (
                insert into ingest_gc.owner (namespace_id, organization_id) select namespace_id, organization_id from collected
                on conflict (namespace_id) do update set gone_since = null, erased = false)
            insert into ingest_gc.batch (id, run_id, outcome, namespace_ids, jobs, queued)
            select {batch}, {run}, 'committed', array(select namespace_id from collected), array(select jobs from collected),
                   (select coalesce(sum(deliveries), 0) from owed)
            """;

    /** The jobs stay in the server's own notation for an array, since they only go back to it. */
    record Locked(String jobs, boolean leased, boolean paused, List<String> hazards, List<String> columns) {}

    @Override
    public Moved apply(Session tx, Sql opening, UUID batch, List<Candidate> jobs) {
        Locked locked = opening.then(lock(jobs)).one(tx, Locked.class);
        if (!locked.leased()) {
            throw new LeaseLost();
        } else if (locked.paused()) {
            throw new Halt(Stop.PAUSED);
        }
        Safety.refuseFor(locked.hazards());
        return Counters.after(
                tx, delete(batch, jobs, locked), batch, -1, rules.within(jobs).about(About.OWNERS));
    }

    Sql lock(List<Candidate> jobs) {
        return Sql.of(LOCK)
                .with(
                        "chosen",
                        HostTables.jobsAmong(jobs.stream().map(Candidate::id).toList()))
                .with("rules", rules.about(About.ROW))
                .with("run", run)
                .with("paused", Pause.IS_ON)
                .with("hazards", Hazards.ALL)
                .with("columns", JobColumns.NAMES);
    }

    Sql delete(UUID batch, List<Candidate> jobs, Locked locked) {
        return Sql.of(DELETE)
                .with(
                        "namespaces",
                        jobs.stream().map(Candidate::namespace).distinct().toList())
                .with("ownersOfAsked", HostTables.ownersOf("asked.id"))
                .with("ownerRules", rules.within(jobs).about(About.OWNERS))
                .with("endpoints", keeping.webhooks() ? Routes.ENDPOINTS : List.of())
                .with(
                        "chosen",
                        HostTables.jobsAmong(
                                Sql.of("(select {ids}::text[])::text[]").with("ids", locked.jobs())))
                .with("rules", rules.about(About.ROW, About.REFERRERS))
                .with("externalId", keeping.externalIds() ? JOB.externalId : Sql.of("null::text"))
                .with("fields", JobColumns.copy(keeping.undo() ? locked.columns() : List.of()))
                .with("undo", keeping.undo())
                .with("undoWindow", keeping.undoWindow())
                .with("columns", locked.columns())
                .with("keptUntil", keeping.history().until())
                .with("batch", batch)
                .with("run", run);
    }
}
