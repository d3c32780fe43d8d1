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

/** The stored runs. */
public final class RunStore {
    /**
     * The latest scheduled run that succeeded. One that had work and deleted none of it does not count, unless it
     * skipped all of that for missing documents. Nor does a busy one, which would hide a holder that is stuck, or a
     * paused one, so that a forgotten pause raises an alert.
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
     * Its settings are those that differed from the defaults. A run that format 2 stored has no settings, version or
     * machine. JSON leaves out the parts of the report that are not stored.
     *
     * @param skippedNamespaces the first few of those that it skipped for missing documents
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
     * Stores the start of a run, and is safe to repeat. A run that is dated in the future ran under a wrong clock. It
     * stops counting as scheduled, so that it does not become the latest run when that time comes.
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

    /** A step of maintenance. */
    static Sql prune(Retention history, UUID current) {
        return AdaptiveSteps.deleting(
                RUN,
                RUN.ID
                        .ne(current)
                        .and(mayBePruned())
                        .and(history.hasExpired("started_at").asCondition()));
    }

    /** Counts the runs that maintenance would drop if these were the expired ones. */
    public static Sql countPrunable(Condition expired) {
        return Sql.of(DSL.selectCount().from(RUN).where(mayBePruned(), expired));
    }

    /** The last success stays however old it is, since its age is what raises the alert. */
    private static Condition mayBePruned() {
        Field<UUID> lastSuccess = field(select(LAST_SUCCESS.field(RUN.ID)).from(LAST_SUCCESS));
        return RUN.ID.isDistinctFrom(Lease.HOLDER).and(RUN.ID.isDistinctFrom(lastSuccess));
    }

    /** The present state of the holds, and whether the rows that they preserve were last reviewed in that state. */
    record Review(String holds, boolean isCurrent) {}

    static Review lastReview(SqlExecutor db, Sql stateOfHolds) {
        return Sql.of("select holds, exists (select from ingest_gc.run"
                        + " where holds_reviewed = holds) as is_current from ({state}) state (holds)")
                .with("state", stateOfHolds)
                .one(db, Review.class);
    }

    /** A review counts only if the holds are still in the state that it saw. */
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
     * A run in progress first, then the latest, and those dated in the future last. An unfinished run's counts come
     * from its batches, so they are true after a crash too.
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

    /** The latest of {@link #recent} runs that is over, whether it finished or crashed. */
    public static Optional<StoredRun> lastEnded(List<StoredRun> runs) {
        return runs.stream().filter(run -> run.state() != RunState.RUNNING).findFirst();
    }

    public static Optional<Instant> lastSuccess(SqlExecutor db) {
        return Sql.of(select(LAST_SUCCESS.field(RUN.FINISHED_AT)).from(LAST_SUCCESS))
                .first(db, Instant.class);
    }
}
