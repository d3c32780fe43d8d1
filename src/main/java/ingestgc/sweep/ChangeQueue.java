package ingestgc.sweep;

import static ingestgc.db.Tables.LEASE;
import static ingestgc.db.Tables.NOTED;
import static org.jooq.impl.DSL.selectOne;

import ingestgc.db.Chunks;
import ingestgc.db.Database;
import ingestgc.db.KeysetPager;
import ingestgc.db.Sql;
import ingestgc.db.Steps;
import ingestgc.db.TransactionProfile;
import ingestgc.host.HostTables;
import ingestgc.host.Watch;
import ingestgc.rule.Rules;
import ingestgc.time.Deadline;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import org.jooq.Condition;
import org.jooq.impl.DSL;

/**
 * With the watch, {@code ingest_gc.noted} has every job that is finished and empty, whatever else keeps it. So no
 * selection can make another miss a job, and a full scan is only a way to fill that table.
 */
record ChangeQueue(Database db, UUID run, Rules rules) {
    /** Notes commit in any order, so it removes those that it read, and not those below a mark. */
    private static final Sql TAKE = Sql.of("""
            with taken as (
                delete from ingest_gc_watch.note where ctid = any(array(select ctid from ingest_gc_watch.note limit {most}))
                returning *),
            kept as (
                insert into ingest_gc.noted (job_id, emptied_at, namespace_id, status, updated_at)
                select job_id, emptied_at, j.* from (select job_id, max(emptied_at) as emptied_at from taken group by 1) changed, lateral (
                    select "namespaceId", status::text, "updatedAt" from public.ingest_job j where {job} and {empty} offset 0) j
                on conflict (job_id) do update set emptied_at = greatest(noted.emptied_at, excluded.emptied_at),
                    namespace_id = excluded.namespace_id, status = excluded.status, updated_at = excluded.updated_at)
            select 1 from taken
            """)
            .with("job", HostTables.jobsAmong(Sql.of("array[changed.job_id]")))
            .with("empty", Rules.empty());

    /** Whether the table was read for it, and whether that and the notes were got through. */
    record CaughtUp(ScanKind scan, boolean wholly) {}

    CaughtUp catchUp(Watch watch, Duration fullScanEvery, Deadline deadline) {
        Optional<String> due = Sql.of("""
                insert into ingest_gc.watch as old (fingerprint, since) values ({fingerprint}, {since}) on conflict (singleton) do update
                set fingerprint = excluded.fingerprint, since = excluded.since, scanned_at = null, after_job = ''
                where old.fingerprint <> excluded.fingerprint;
                select after_job from ingest_gc.watch
                where (scanned_at between now() - {every} and clock_timestamp()) is not true or after_job <> ''
                """)
                .with("fingerprint", watch.fingerprint())
                .with("since", watch.since(db, false))
                .with("every", fullScanEvery)
                .first(db, String.class);
        boolean taken = Steps.ofAtMost(20_000).drain(db, TAKE, deadline.share(0.5));
        boolean scanned = due.isEmpty() || scanFrom(due.get(), deadline);
        if (due.isPresent() && scanned) {
            // Neither the deletion of a job nor a new document leaves a note.
            ScanKind.CHANGES
                    .windows(db, KeysetPager.START)
                    .forEach(deadline, window -> forget(window.holds(NOTED.jobId)));
        }
        return new CaughtUp(due.isEmpty() ? ScanKind.CHANGES : ScanKind.FULL, taken && scanned);
    }

    private boolean scanFrom(String cursor, Deadline deadline) {
        KeysetPager windows = ScanKind.FULL.windows(db, cursor);
        // After the first scan, a job that is new here has lost its note, and may have been emptied just now.
        Sql note = Sql.of("""
                insert into ingest_gc.noted (job_id, emptied_at, namespace_id, status, updated_at)
                select j.id, (select now() from ingest_gc.watch where scanned_at is not null), "namespaceId", status::text, "updatedAt"
                from {jobs} j where ({finished} and {empty}) is true and not exists (
                    select from ingest_gc.noted where job_id = j.id
                    and (namespace_id, noted.status, updated_at) = (j."namespaceId", j.status::text, j."updatedAt") offset 0)
                on conflict (job_id) do update
                set namespace_id = excluded.namespace_id, status = excluded.status, updated_at = excluded.updated_at
                """).with("finished", rules.finished()).with("empty", Rules.empty());
        do {
            windows.next(window ->
                    note.with("jobs", ScanKind.maybeEmpty(window)).run(db.under(TransactionProfile.RANGE)) >= 0);
        } while (!windows.position().equals(KeysetPager.START) && !deadline.isOver());
        Sql.of(
                        "update ingest_gc.watch set after_job = {at}, scanned_at = case {at} when '' then now() else scanned_at end where {leased}")
                .with("at", windows.position())
                .with("leased", leased())
                .run(db);
        return windows.position().equals(KeysetPager.START);
    }

    /** Drops those of these jobs that are gone. */
    void forget(List<Candidate> jobs) {
        Chunks.each(
                jobs.stream().map(Candidate::id),
                5_000,
                ids -> forget(Sql.of("job_id = any({ids})").with("ids", ids).asCondition()));
    }

    /** Drops the jobs that cannot become garbage without a new note, unless {@code grace-empty} needs their time. */
    private void forget(Condition among) {
        Sql.of("""
                delete from ingest_gc.noted where {among} and {leased} and not exists (
                    select from public.ingest_job j where {job} and {empty} and ({finished} or emptied_at is not null) offset 0)
                """)
                .with("among", among)
                .with("leased", leased())
                .with("job", HostTables.jobsAmong(Sql.of("array[noted.job_id]")))
                .with("empty", Rules.empty())
                .with("finished", rules.finished())
                .run(db);
    }

    private Condition leased() {
        return DSL.exists(selectOne().from(LEASE).where(LEASE.holder.eq(run)));
    }
}
