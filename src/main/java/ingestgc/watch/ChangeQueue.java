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
 * Maintains {@code ingest_gc.noted}, a queue of the jobs that are finished and have no documents. When the optional
 * triggers that record changes to jobs are installed (see {@link Watch}), a run checks only this queue instead of all
 * jobs.
 *
 * <p>A job stays in the queue even if a rule such as the grace period prevents its deletion, so a run with different
 * settings can still find the job. All of {@code ingest_job} is still scanned periodically, but only to add missing
 * jobs to the queue.
 */
public record ChangeQueue(Database db, UUID run) {
    /**
     * The statement that adds recently changed jobs to the queue of candidates for deletion, {@code ingest_gc.noted}.
     * Triggers record each change as a row in {@code ingest_gc_watch.note}. The statement consumes those rows, and
     * queues each changed job that has no documents.
     *
     * <p>The statement deletes exactly the rows that it read. Remembering the last position read would not be safe.
     * Transactions commit in any order, so a new row could appear before that position.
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
     * The template of a subquery that selects candidates for deletion from {@code ingest_gc.noted}, the queue of
     * finished, empty jobs.
     *
     * <p>The subquery avoids lookups in {@code ingest_job} where it can. The queue stores each job's id, namespace,
     * status and update time. Those values are enough to check the grace period, the holds and the exclusions. Only the
     * jobs that pass these checks are looked up. Rows written under version 3 of the {@code ingest_gc} schema lack the
     * necessary values, so their jobs are always looked up.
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

    /**
     * The result of bringing the queue of finished, empty jobs up to date with {@link #catchUp}.
     *
     * @param fullScan whether a full scan of {@code ingest_job} was started or continued
     * @param finished whether the queue was brought fully up to date
     */
    public record CaughtUp(boolean fullScan, boolean finished) {}

    public static KeysetPager windows(Database db, String cursor) {
        return new KeysetPager(db, NOTED, NOTED.JOB_ID, cursor);
    }

    /**
     * Returns a subquery that selects every deletable job in {@code ingest_gc.noted} whose id is in the range
     * {@code window}. The subquery may also select other jobs, so the caller must still apply the deletion rules.
     */
    public static Sql jobsIn(Window window, Rules rules) {
        return Sql.of(NOTED_CANDIDATES)
                .with("columns", HostTables.ruleColumns(JOB))
                .with("job", HostTables.jobWithId("noted.id"))
                .with("window", window.contains(NOTED.JOB_ID))
                .with("owners", HostTables.ownersOf("listed.namespace_id"))
                .with("ownerRules", rules.aboutOwners())
                .with("jobRules", rules.finishedAndOld().and(rules.notHeld()));
    }

    /**
     * Returns a statement that empties the job queue {@code ingest_gc.noted} if the triggers that feed it have been
     * uninstalled with {@code sql/unwatch.sql}.
     */
    public static Sql pruneAfterUnwatch() {
        return AdaptiveSteps.deleting(
                NOTED, condition("not exists (select from pg_namespace where nspname = 'ingest_gc_watch')"));
    }

    /**
     * Brings this queue of finished, empty jobs up to date with the changes that the triggers on Agentset's tables have
     * recorded. If a full scan of {@code ingest_job} is due, this method also runs that scan, to find any jobs that the
     * triggers missed.
     *
     * @param mustStop checked after each range of ids in the full scan; if it returns true, the scan stops and the next
     *     run continues it
     */
    public CaughtUp catchUp(Watch watch, Duration fullScanEvery, Deadline deadline, BooleanSupplier mustStop) {
        Optional<String> due = dueFullScan(watch, fullScanEvery);
        boolean taken = AdaptiveSteps.withMaxRows(20_000).drain(db, TAKE_NOTES, deadline.half());
        boolean scanned = due.isEmpty() || scanFrom(due.get(), () -> deadline.isOver() || mustStop.getAsBoolean());
        if (due.isPresent() && scanned) {
            // Remove stale entries. The triggers record neither the deletion of a job nor the insertion of a document.
            windows(db, KeysetPager.START).forEach(deadline, window -> forget(window.contains(NOTED.JOB_ID)));
        }
        return new CaughtUp(due.isPresent(), taken && scanned);
    }

    /**
     * Returns the job id after which to start or resume a full scan of {@code ingest_job}, or empty if no full scan is
     * due.
     *
     * <p>Between full scans, runs rely on triggers to record changes to jobs. If someone has altered the triggers since
     * the last run, the record may have gaps, so a full scan is always due. This method detects an alteration by
     * comparing {@link Watch#fingerprint} with the stored fingerprint. It then stores the new value.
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

    /**
     * Scans {@code ingest_job} from {@code cursor} to the end, and adds every finished job without documents to the
     * queue. Returns false if the scan had to stop early.
     */
    private boolean scanFrom(String cursor, BooleanSupplier mustStop) {
        KeysetPager windows = EmptyJobs.windowsOfAllJobs(db, cursor);
        // After the first full scan, a job that is missing from the queue was missed by the triggers. It may have lost
        // its last document just now, so its emptied_at is set to the current time.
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
                    note.with("jobs", EmptyJobs.possiblyEmptyIn(window)).run(db.withProfile(RANGE)) >= 0);
        } while (!windows.position().equals(KeysetPager.START) && !mustStop.getAsBoolean());
        boolean finished = windows.position().equals(KeysetPager.START);
        Sql.of(update(WATCH)
                        .set(WATCH.AFTER_JOB, windows.position())
                        .set(WATCH.SCANNED_AT, finished ? NOW : WATCH.SCANNED_AT)
                        .where(Lease.HOLDER.eq(run)))
                .run(db);
        return finished;
    }

    /**
     * Removes the given jobs from the queue of candidates for deletion if they no longer belong there. A job is removed
     * if it has been deleted, has documents or is unfinished. If a removed job later finishes or loses its documents, a
     * trigger causes it to be queued again. See {@link #forget(Condition)} for one exception.
     */
    public void forget(Stream<String> jobs) {
        Chunks.each(jobs, 5_000, ids -> forget(Sql.among(NOTED.JOB_ID, ids)));
    }

    /**
     * Removes stale entries from {@code ingest_gc.noted}, the queue of candidates for deletion. Only the entries that
     * match {@code among} are examined. An entry is stale if its job has documents, is unfinished or has been deleted.
     * The job is queued again if it later finishes or loses its documents.
     *
     * <p>There is one exception. The {@code grace-empty} setting keeps a job for a period after its last document is
     * deleted. That period starts at the entry's {@code emptied_at} time. An entry with such a time therefore stays
     * while its job is empty, even if the job is unfinished.
     */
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
