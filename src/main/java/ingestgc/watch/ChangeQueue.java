package ingestgc.watch;

import static ingestgc.db.ServerTime.NOW;
import static ingestgc.db.Tables.NOTED;
import static ingestgc.db.Tables.WATCH;
import static ingestgc.db.TransactionProfile.RANGE;
import static ingestgc.host.HostTables.JOB;
import static org.jooq.impl.DSL.condition;
import static org.jooq.impl.DSL.deleteFrom;
import static org.jooq.impl.DSL.insertInto;
import static org.jooq.impl.DSL.select;
import static org.jooq.impl.DSL.update;

import ingestgc.db.AdaptiveSteps;
import ingestgc.db.Chunks;
import ingestgc.db.Database;
import ingestgc.db.KeysetPager;
import ingestgc.db.KeysetPager.Window;
import ingestgc.db.ServerTime;
import ingestgc.db.Sql;
import ingestgc.host.HostTables;
import ingestgc.lease.Lease;
import ingestgc.rule.EmptyJobs;
import ingestgc.rule.Rules;
import ingestgc.time.Deadline;
import java.time.Duration;
import java.util.Optional;
import java.util.UUID;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;
import org.jooq.Condition;
import org.jooq.impl.DSL;

/**
 * The table {@code ingest_gc.noted}, which has every job that is finished and empty while the watch is on. A job stays
 * in it whatever else keeps the job, so runs with different settings never miss one. A full scan only refills this
 * table.
 */
public record ChangeQueue(Database db, UUID run) {
    /**
     * Moves notes from the triggers' table to ours. Notes commit in any order, so it deletes exactly those that it
     * read, and keeps no high-water mark.
     */
    private static final Sql TAKE_NOTES =
            Sql.of("""
            with taken as (
                delete from ingest_gc_watch.note
                where ctid = any(array(select ctid from ingest_gc_watch.note limit {limit}))
                returning *),
            kept as (
                insert into ingest_gc.noted (job_id, emptied_at, namespace_id, status, updated_at)
                select job_id, emptied_at, j.*
                from (select job_id, max(emptied_at) as emptied_at from taken group by 1) changed, lateral (
                    select "namespaceId", status::text, "updatedAt" from public.ingest_job j
                    where {job} and {empty} offset 0) j
                on conflict (job_id) do update set emptied_at = greatest(noted.emptied_at, excluded.emptied_at),
                    namespace_id = excluded.namespace_id, status = excluded.status, updated_at = excluded.updated_at)
            select 1 from taken
            """).with("job", HostTables.jobWithId("changed.job_id")).with("empty", Rules.empty());

    /**
     * The rules are first checked against the job's row as it was noted, so a job that is young, held or excluded costs
     * no look-up. Notes from schema version 3 lack these columns, and their jobs are always looked up.
     */
    private static final String NOTED_CANDIDATES = """
            (select j.* from (
                select id from (select job_id as id, namespace_id as "namespaceId", status, updated_at as "updatedAt"
                                from ingest_gc.noted where {window}) j
                where status is null or case when {jobRules} then "namespaceId" in (select unnest(array(
                    select n.id from (select distinct namespace_id from ingest_gc.noted where {window}) listed, {owners}
                    where {ownerRules}))) end
                offset 0) noted,
             lateral (select {columns} from public.ingest_job j where {job} offset 0) j offset 0)
            """;

    /** What {@link #catchUp} did: whether it read all of {@code ingest_job}, and whether it finished in time. */
    public record CaughtUp(boolean fullScan, boolean finished) {}

    public static KeysetPager windows(Database db, String cursor) {
        return new KeysetPager(db, NOTED, NOTED.JOB_ID, cursor);
    }

    /** A subquery that has at least all garbage among the noted jobs of the window. */
    public static Sql jobsIn(Window window, Rules rules) {
        return Sql.of(NOTED_CANDIDATES)
                .with("columns", HostTables.ruleColumns(JOB))
                .with("job", HostTables.jobWithId("noted.id"))
                .with("window", window.contains(NOTED.JOB_ID))
                .with("owners", HostTables.ownersOf("listed.namespace_id"))
                .with("ownerRules", rules.aboutOwners())
                .with("jobRules", rules.finishedAndOld().and(rules.notHeld()));
    }

    /** A step of maintenance that drops what is left after {@code sql/unwatch.sql}. */
    public static Sql pruneAfterUnwatch() {
        return AdaptiveSteps.deleting(
                NOTED, condition("not exists (select from pg_namespace where nspname = 'ingest_gc_watch')"));
    }

    /**
     * Moves the triggers' new notes here, and makes the full scan that backs them up if one is due.
     *
     * @param mustStop is asked between the windows of the full scan, which the next run then continues
     */
    public CaughtUp catchUp(Watch watch, Duration fullScanEvery, Deadline deadline, BooleanSupplier mustStop) {
        Optional<String> due = dueFullScan(watch, fullScanEvery);
        boolean taken = AdaptiveSteps.withMaxRows(20_000).drain(db, TAKE_NOTES, deadline.half());
        boolean scanned = due.isEmpty() || scanFrom(due.get(), () -> deadline.isOver() || mustStop.getAsBoolean());
        if (due.isPresent() && scanned) {
            // Neither the deletion of a job nor a new document leaves a note.
            windows(db, KeysetPager.START).forEach(deadline, window -> forget(window.contains(NOTED.JOB_ID)));
        }
        return new CaughtUp(due.isPresent(), taken && scanned);
    }

    /**
     * Where the full scan goes on, if one is due or unfinished. If the triggers have changed since the last run, they
     * may have missed something, so one is due.
     */
    private Optional<String> dueFullScan(Watch watch, Duration every) {
        Condition recent = WATCH.SCANNED_AT.between(ServerTime.ago(every), ServerTime.CLOCK);
        return Sql.of(deleteFrom(WATCH).where(WATCH.FINGERPRINT.ne(watch.fingerprint())))
                .then(insertInto(WATCH, WATCH.FINGERPRINT, WATCH.SINCE)
                        .values(watch.fingerprint(), watch.sinceIfNew(db))
                        .onConflictDoNothing())
                .then(select(WATCH.AFTER_JOB)
                        .from(WATCH)
                        .where(DSL.or(WATCH.SCANNED_AT.isNull(), recent.not(), WATCH.AFTER_JOB.ne(KeysetPager.START))))
                .first(db, String.class);
    }

    /** Adds every finished and empty job from the cursor on. Returns false if it had to stop early. */
    private boolean scanFrom(String cursor, BooleanSupplier mustStop) {
        KeysetPager windows = EmptyJobs.windowsOfAllJobs(db, cursor);
        // After the first scan, a job that is new here has lost its note, and may have been emptied just now.
        Sql note = Sql.of("""
                insert into ingest_gc.noted (job_id, emptied_at, namespace_id, status, updated_at)
                select j.id, (select now() from ingest_gc.watch where scanned_at is not null),
                       "namespaceId", status::text, "updatedAt"
                from {jobs} j where ({finished} and {empty}) is true and not exists (
                    select from ingest_gc.noted where job_id = j.id
                    and (namespace_id, noted.status, updated_at) = (j."namespaceId", j.status::text, j."updatedAt")
                    offset 0)
                on conflict (job_id) do update
                set namespace_id = excluded.namespace_id, status = excluded.status, updated_at = excluded.updated_at
                """).with("finished", Rules.finished()).with("empty", Rules.empty());
        do {
            windows.next(window ->
                    note.with("jobs", EmptyJobs.possiblyEmptyIn(window)).run(db.under(RANGE)) >= 0);
        } while (!windows.position().equals(KeysetPager.START) && !mustStop.getAsBoolean());
        boolean finished = windows.position().equals(KeysetPager.START);
        Sql.of(update(WATCH)
                        .set(WATCH.AFTER_JOB, windows.position())
                        .set(WATCH.SCANNED_AT, finished ? NOW : WATCH.SCANNED_AT)
                        .where(Lease.HOLDER.eq(run)))
                .run(db);
        return finished;
    }

    /** Drops those of these jobs that are gone, or that cannot become garbage without a new note. */
    public void forget(Stream<String> jobs) {
        Chunks.each(jobs, 5_000, ids -> forget(Sql.among(NOTED.JOB_ID, ids)));
    }

    /** Drops the jobs that cannot become garbage without a new note, unless {@code grace-empty} needs their time. */
    private void forget(Condition among) {
        Sql.of("""
                delete from ingest_gc.noted where {among} and {leased} and not exists (
                    select from public.ingest_job j
                    where {job} and {empty} and ({finished} or emptied_at is not null) offset 0)
                """)
                .with("among", among)
                .with("leased", Lease.HOLDER.eq(run))
                .with("job", HostTables.jobWithId("noted.job_id"))
                .with("empty", Rules.empty())
                .with("finished", Rules.finished())
                .run(db);
    }
}
