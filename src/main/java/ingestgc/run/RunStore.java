package ingestgc.run;

import static ingestgc.db.ServerTime.NOW;
import static ingestgc.db.Tables.RUN;
import static org.jooq.impl.DSL.condition;
import static org.jooq.impl.DSL.field;
import static org.jooq.impl.DSL.greatest;
import static org.jooq.impl.DSL.insertInto;
import static org.jooq.impl.DSL.select;
import static org.jooq.impl.DSL.update;
import static org.jooq.impl.DSL.val;

import com.fasterxml.jackson.annotation.JsonIgnoreProperties;
import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonUnwrapped;
import ingestgc.batch.StopReason;
import ingestgc.db.AdaptiveSteps;
import ingestgc.db.Labelled;
import ingestgc.db.Operator;
import ingestgc.db.RecoveryCounts;
import ingestgc.db.Retention;
import ingestgc.db.ServerTime;
import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import ingestgc.lease.Lease;
import ingestgc.rule.MissingDocuments.Shortfall;
import ingestgc.rule.SkippedNamespaces;
import ingestgc.run.RunReport.Webhooks;
import ingestgc.sweep.ScanKind;
import ingestgc.sweep.SweepResult;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.UUID;
import org.jooq.Condition;
import org.jooq.Field;
import org.jooq.JSONB;
import org.jooq.Table;
import org.jooq.impl.DSL;
import org.jspecify.annotations.Nullable;

/** Reads and writes the history of runs in the table {@code ingest_gc.run}. */
public final class RunStore {
    /**
     * A subquery that selects the latest successful scheduled run. A Prometheus alert fires if that run is too old.
     *
     * <p>These runs do not count as successful:
     *
     * <ul>
     *   <li>A run that failed or was interrupted.
     *   <li>A run that could not delete jobs because another run was in progress. The other run may be stuck.
     *   <li>A run that stopped because ingest-gc was paused. The operator may have forgotten to resume.
     *   <li>A run that found jobs to delete but deleted none.
     * </ul>
     *
     * <p>A run deliberately skips the jobs of a namespace that seems to have lost documents by accident. Those jobs do
     * not count as jobs to delete.
     */
    private static final Table<?> LAST_SUCCESS = select(RUN.ID, RUN.FINISHED_AT)
            .from(RUN)
            .where(
                    condition(RUN.SCHEDULED),
                    RUN.FAILED.eq(0L),
                    greatest(RUN.STARTED_AT, RUN.FINISHED_AT).le(ServerTime.CLOCK))
            .and(RUN.STOP.in(
                    StopReason.COMPLETE.literal(),
                    StopReason.MAX_JOBS.literal(),
                    StopReason.MAX_DURATION.literal(),
                    StopReason.SETTINGS_CHANGED.literal()))
            .and(RUN.DELETED
                    .gt(0L)
                    .or(RUN.SKIPPED.eq(RUN.JOBS_MISSING_DOCUMENTS).and(RUN.STOP.eq(StopReason.COMPLETE.literal()))))
            .orderBy(RUN.STARTED_AT.desc())
            .limit(1)
            .asTable("last_success");

    public enum RunState implements Labelled {
        FINISHED,
        RUNNING,
        CRASHED
    }

    /**
     * A run as recorded in the database. Its JSON form omits the fields of {@link RunReport} that the database does not
     * store. The settings, version and machine are null for a run recorded under version 2 of the ingest_gc schema.
     *
     * @param settings the settings that differed from their defaults
     * @param skippedNamespaces the ids of up to ten namespaces that the run skipped because some of their documents are
     *     missing
     */
    public record StoredRun(
            @JsonUnwrapped @JsonIgnoreProperties({"sweep", "recoveries"})
            RunReport report,

            RunState state,
            Instant startedAt,
            @Nullable Instant finishedAt,
            @Nullable Map<String, String> settings,
            @Nullable String version,
            @Nullable String machine,
            List<String> skippedNamespaces) {
        @JsonProperty
        @JsonUnwrapped
        @JsonIgnoreProperties({"negativeCounters", "missing", "missingDocuments"})
        public SweepResult sweep() {
            return report.sweep();
        }

        @JsonProperty
        public long namespacesMissingDocuments() {
            return sweep().missing().namespaces();
        }
    }

    private RunStore() {}

    /**
     * Returns SQL that records the start of a run and is safe to repeat.
     *
     * <p>The SQL also corrects for a clock that was wrong earlier and left a run dated in the future. When that date
     * arrives, the metrics would report the old run as the latest run. The metrics consider only runs with the
     * {@code scheduled} flag, so the SQL clears that flag on every run dated in the future.
     */
    static Sql start(UUID run, RunSettings settings, Duration elapsed) {
        RunOrigin origin = settings.origin();
        Condition inTheFuture = RUN.STARTED_AT.gt(field(select(ServerTime.CLOCK)));
        return Sql.of(update(RUN).set(RUN.SCHEDULED, false).where(condition(RUN.SCHEDULED), inTheFuture))
                .then(insertInto(RUN)
                        .set(RUN.ID, run)
                        .set(RUN.STARTED_AT, ServerTime.ago(elapsed.truncatedTo(ChronoUnit.MILLIS)))
                        .set(RUN.KEPT_UNTIL, settings.history().until())
                        .set(RUN.SETTINGS, asJson(origin.settings()))
                        .set(RUN.VERSION, RunOrigin.version())
                        .set(RUN.MACHINE, Operator.machine())
                        .set(RUN.SCHEDULED, origin.scheduled())
                        .onConflictDoNothing());
    }

    private static Field<JSONB> asJson(Map<String, String> settings) {
        return field(
                "jsonb_object({0}::text[], {1}::text[])",
                JSONB.class,
                val(settings.keySet().toArray(String[]::new)),
                val(settings.values().toArray(String[]::new)));
    }

    /**
     * Returns a statement that deletes a limited number of expired records from the history of runs. The record of the
     * run with the id {@code current} is kept.
     */
    static Sql prune(Retention history, UUID current) {
        return AdaptiveSteps.deleting(
                RUN,
                RUN.ID
                        .ne(current)
                        .and(mayBePruned())
                        .and(history.hasExpired("started_at").asCondition()));
    }

    /**
     * Returns a query that counts the records of past runs that match {@code expired} and that maintenance is allowed
     * to delete. It is used to preview a change to the {@code history} setting.
     */
    public static Sql countPrunable(Condition expired) {
        return Sql.of(DSL.selectCount().from(RUN).where(mayBePruned(), expired));
    }

    /**
     * Returns a condition that matches the runs whose records may be deleted once they expire. Two records are always
     * kept:
     *
     * <ul>
     *   <li>The run that holds the {@link Lease}, the lock that lets only one run delete jobs at a time.
     *   <li>The last successful run, because a Prometheus alert measures the time since that run.
     * </ul>
     */
    private static Condition mayBePruned() {
        Field<UUID> lastSuccess = field(select(LAST_SUCCESS.field(RUN.ID)).from(LAST_SUCCESS));
        return RUN.ID.isDistinctFrom(Lease.HOLDER).and(RUN.ID.isDistinctFrom(lastSuccess));
    }

    /**
     * Says whether the holds are unchanged since a run last reviewed them. A hold is an operator's instruction to keep
     * jobs, and it also keeps the expired records of deleted jobs. A review finds the records whose hold has ended, so
     * that they can be erased.
     *
     * @param holds a checksum of the holds now in force
     * @param isCurrent true if the last review saw the same checksum, so that no new review is needed
     */
    record Review(String holds, boolean isCurrent) {}

    static Review lastReview(SqlExecutor db, Sql stateOfHolds) {
        return Sql.of("select holds, exists (select from ingest_gc.run"
                        + " where holds_reviewed = holds) as is_current from ({state}) state (holds)")
                .with("state", stateOfHolds)
                .one(db, Review.class);
    }

    /**
     * Returns a statement that records that a run has checked for ended holds. A hold is an operator's instruction to
     * keep jobs and their records. When a hold ends, the records that expired in the meantime can be erased.
     *
     * <p>The statement saves a checksum of all holds in the run's row, and clears the checksums of other runs. Later
     * runs skip the check until the checksum changes (see {@link Review}).
     *
     * @param holds the checksum at the time of the check, or empty if the check did not finish. The checksum is not
     *     saved if the holds have changed since then.
     * @param stateOfHolds the query for the current checksum
     */
    static Sql storeReview(UUID run, Optional<String> holds, Sql stateOfHolds) {
        Sql store = Sql.of("""
                update ingest_gc.run set holds_reviewed = case when id = {run} and {holds} = ({state}) then {holds} end
                where id = {run} or holds_reviewed is not null
                """);
        return store.with("run", run).with("holds", holds.orElse("")).with("state", stateOfHolds);
    }

    static Sql finish(RunReport report) {
        SkippedNamespaces.Summary missing = report.sweep().missing();
        return Sql.of(update(RUN)
                .set(RUN.FINISHED_AT, NOW)
                .set(RUN.STOP, Objects.requireNonNull(report.stop()).label())
                .set(RUN.ERROR, report.error().map(Failure::message).orElse(null))
                .set(RUN.EXIT_CODE, report.exitCode())
                .set(RUN.DELETED, report.sweep().deleted())
                .set(RUN.SKIPPED, report.sweep().skipped())
                .set(RUN.FAILED, report.sweep().failed())
                .set(RUN.SWEEP_MILLIS, report.sweep().sweepMillis())
                .set(RUN.QUEUED, report.webhooks().queued())
                .set(RUN.DELIVERED, report.webhooks().delivered())
                .set(RUN.HANDED_OVER, report.webhooks().handedOver())
                .set(RUN.PENDING, report.webhooks().pending())
                .set(RUN.PARKED, report.webhooks().parked())
                .set(RUN.NAMESPACES_MISSING_DOCUMENTS, missing.namespaces())
                .set(RUN.JOBS_MISSING_DOCUMENTS, missing.jobs())
                .set(
                        RUN.WORST_MISSING_DOCUMENTS,
                        missing.worst().stream()
                                .limit(10)
                                .map(Shortfall::namespace)
                                .toArray(String[]::new))
                .set(RUN.UNDO, report.undo())
                .set(RUN.SCAN, report.sweep().scan().label())
                .where(RUN.ID.eq(report.runId())));
    }

    /**
     * Returns up to {@code count} recent runs. A run in progress comes first, then the other runs from newest to
     * oldest, and finally any runs dated in the future. The counts of an unfinished run are summed from its batches, so
     * they are correct even after a crash.
     */
    public static List<StoredRun> recent(SqlExecutor db, int count, boolean onlyScheduled) {
        Sql recent = Sql.of("""
                select id, state, started_at, finished_at, exit_code, skipped, failed, sweep_millis, delivered,
                       handed_over, pending, parked, undo, scan, scheduled, version, machine,
                       namespaces_missing_documents, jobs_missing_documents, worst_missing_documents,
                       array(select key || '=' || value from jsonb_each_text(settings)) as settings,
                       case state when 'crashed' then 'error' else stop end as stop,
                       case state when 'crashed' then 'crashed, or lost the database, before it could finish'
                           else error end as error,
                       deleted + coalesce(batch_deleted, 0)::bigint as deleted,
                       queued + coalesce(batch_queued, 0) as queued
                from (select *, case when finished_at is not null then 'finished' when id = {leaseHolder} then 'running'
                                     else 'crashed' end as state,
                             greatest(started_at, finished_at) > clock_timestamp() as future,
                             (finished_at is null and id = {leaseHolder}) is true as running
                      from ingest_gc.run where scheduled or not {onlyScheduled}
                      order by running desc, future, coalesce(finished_at, started_at) desc limit {count}) run,
                     lateral (select sum((select sum(count) from unnest(jobs) count)) as batch_deleted,
                                     sum(queued) as batch_queued
                              from ingest_gc.batch
                              where run.finished_at is null and at >= run.started_at and run_id = run.id) unfinished
                order by running desc, future, coalesce(finished_at, started_at) desc
                """)
                .with("leaseHolder", Lease.LIVE_HOLDER)
                .with("count", count)
                .with("onlyScheduled", onlyScheduled);
        return db.execute(recent).rows().map(RunStore::storedRun);
    }

    private static StoredRun storedRun(org.jooq.Record row) {
        Map<String, String> settings = new TreeMap<>();
        for (String setting : row.get("settings", String[].class)) {
            settings.put(setting.substring(0, setting.indexOf('=')), setting.substring(setting.indexOf('=') + 1));
        }
        String version = row.get(RUN.VERSION);
        return new StoredRun(
                report(row),
                row.get("state", RunState.class),
                row.get(RUN.STARTED_AT, Instant.class),
                row.get(RUN.FINISHED_AT, Instant.class),
                version == null ? null : settings,
                version,
                row.get(RUN.MACHINE),
                List.of(row.get(RUN.WORST_MISSING_DOCUMENTS)));
    }

    private static RunReport report(org.jooq.Record row) {
        long deleted = row.get(RUN.DELETED);
        long skipped = row.get(RUN.SKIPPED);
        long failed = row.get(RUN.FAILED);
        SweepResult sweep = new SweepResult(
                deleted + skipped + failed,
                deleted,
                skipped,
                failed,
                row.get(RUN.QUEUED),
                List.of(),
                row.get(RUN.SWEEP_MILLIS),
                row.get(RUN.SCAN, ScanKind.class),
                SkippedNamespaces.Summary.ofCounts(
                        row.get(RUN.NAMESPACES_MISSING_DOCUMENTS), row.get(RUN.JOBS_MISSING_DOCUMENTS)));
        int exitCode = Math.max(Failure.FAILED, row.get(RUN.EXIT_CODE, int.class));
        return new RunReport(
                false,
                row.get(RUN.STOP, StopReason.class),
                sweep,
                row.into(Webhooks.class),
                row.get(RUN.ID),
                Optional.ofNullable(row.get(RUN.ERROR)).map(message -> new Failure(exitCode, message)),
                RecoveryCounts.NONE,
                row.get(RUN.UNDO),
                row.get(RUN.SCHEDULED));
    }

    /** Returns the latest run that has finished or crashed, given a list from {@link #recent}. */
    public static Optional<StoredRun> lastEnded(List<StoredRun> runs) {
        return runs.stream().filter(run -> run.state() != RunState.RUNNING).findFirst();
    }

    public static Optional<Instant> lastSuccess(SqlExecutor db) {
        return Sql.of(select(LAST_SUCCESS.field(RUN.FINISHED_AT)).from(LAST_SUCCESS))
                .first(db, Instant.class);
    }
}
