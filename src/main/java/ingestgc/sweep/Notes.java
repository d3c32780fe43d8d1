package ingestgc.sweep;

import static ingestgc.db.Tables.LEASE;
import static ingestgc.db.Tables.NOTED;
import static org.jooq.impl.DSL.selectOne;

import ingestgc.db.Database;
import ingestgc.db.Limits;
import ingestgc.db.Sql;
import ingestgc.db.Steps;
import ingestgc.db.Windows;
import ingestgc.host.HostTables;
import ingestgc.host.Watch;
import ingestgc.rule.Rules;
import ingestgc.time.Deadline;
import java.time.Duration;
import java.util.Optional;
import java.util.UUID;
import org.jooq.Condition;
import org.jooq.impl.DSL;

/**
 * With the watch, {@code ingest_gc.noted} has every job that is finished and empty, whatever else keeps it. So no
 * selection can make another miss a job, and a full scan is only a way to fill that table.
 */
record Notes(Database db, UUID run, Rules rules) {
    /** Notes commit in any order, so it removes those that it read, and not those below a mark. */
    private static final Sql TAKE = Sql.of("""
            with taken as (
                delete from ingest_gc_watch.note where ctid = any(array(select ctid from ingest_gc_watch.note limit {most}))
                returning *),
            kept as (
                insert into ingest_gc.noted select job_id, max(emptied_at) from taken where job_id <> '' group by 1
                on conflict (job_id) do update set emptied_at = excluded.emptied_at
                where excluded.emptied_at > coalesce(noted.emptied_at, '-infinity'))
            select 1 from taken
            """);

    /** Whether the table was read for it, and whether that and the notes were got through. */
    record CaughtUp(ScanKind scan, boolean wholly) {}

    CaughtUp catchUp(Watch watch, Duration fullScanEvery, Deadline deadline) {
        Optional<String> due = Sql.of("""
                insert into ingest_gc.watch as old (fingerprint, since) values ({fingerprint}, {since}) on conflict (singleton) do update
                set fingerprint = excluded.fingerprint, since = excluded.since, scanned_at = null, after_job = ''
                where old.fingerprint <> excluded.fingerprint;
                select after_job from ingest_gc.watch where (scanned_at between now() - {every} and clock_timestamp()) is not true or after_job <> ''
                """)
                .with("fingerprint", watch.fingerprint())
                .with("since", watch.since(db, false))
                .with("every", fullScanEvery)
                .first(db, String.class);
        boolean taken = Steps.ofAtMost(20_000).drain(db, TAKE, deadline.share(0.5));
        boolean scanned = due.isEmpty() || scanFrom(due.get(), deadline);
        return new CaughtUp(due.isEmpty() ? ScanKind.CHANGES : ScanKind.FULL, taken && scanned);
    }

    private boolean scanFrom(String cursor, Deadline deadline) {
        Windows windows = ScanKind.FULL.windows(db, cursor);
        // After the first scan, a job that is new here has lost its note, and may have been emptied just now.
        Sql note = Sql.of("""
                insert into ingest_gc.noted select j.id, (select now() from ingest_gc.watch where scanned_at is not null)
                from {jobs} j where ({finished} and {empty}) is true on conflict do nothing
                """).with("finished", rules.finished()).with("empty", Rules.empty());
        do {
            windows.next(
                    window -> note.with("jobs", ScanKind.FULL.jobsIn(window)).run(db.under(Limits.RANGE)) >= 0);
        } while (!windows.position().equals(Windows.START) && !deadline.isOver());
        Sql.of(
                        "update ingest_gc.watch set after_job = {at}, scanned_at = case {at} when '' then now() else scanned_at end where {leased}")
                .with("at", windows.position())
                .with("leased", leased())
                .run(db);
        return windows.position().equals(Windows.START);
    }

    /** Drops the jobs that cannot become garbage without a new note, unless {@code grace-empty} needs their time. */
    void forget(Deadline deadline) {
        Sql forget = Sql.of("""
                delete from ingest_gc.noted where {window} and {leased} and not exists (
                    select from public.ingest_job j where {job} and {empty} and ({finished} or emptied_at is not null) offset 0)
                """)
                .with("leased", leased())
                .with("job", HostTables.jobsAmong(Sql.of("array[noted.job_id]")))
                .with("empty", Rules.empty())
                .with("finished", rules.finished());
        ScanKind.CHANGES
                .windows(db, Windows.START)
                .forEach(
                        deadline,
                        window ->
                                forget.with("window", window.holds(NOTED.jobId)).run(db));
    }

    private Condition leased() {
        return DSL.exists(selectOne().from(LEASE).where(LEASE.holder.eq(run)));
    }
}
