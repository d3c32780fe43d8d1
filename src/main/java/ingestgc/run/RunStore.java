package ingestgc.run;

import static ingestgc.db.ServerTime.NOW;
import static ingestgc.db.Tables.RUN;
import static org.jooq.impl.DSL.update;

import com.fasterxml.jackson.annotation.JsonUnwrapped;
import ingestgc.db.AdaptiveSteps;
import ingestgc.db.Database;
import ingestgc.db.Labelled;
import ingestgc.db.Operator;
import ingestgc.db.RecoveryCounts;
import ingestgc.db.Retention;
import ingestgc.db.Session;
import ingestgc.db.Sql;
import ingestgc.run.RunReport.Webhooks;
import ingestgc.sweep.JobCounts;
import ingestgc.sweep.ScanKind;
import ingestgc.sweep.StopReason;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.UUID;
import java.util.function.ToLongFunction;
import java.util.stream.Stream;
import org.jooq.Field;
import org.jspecify.annotations.Nullable;

/** The stored runs. The column {@code usual} says whether a run counts as the schedule, and not as a manual one. */
public final class RunStore {
    /**
     * The latest scheduled run that succeeded. One that had work and deleted none of it does not count. Nor does a
     * busy one, which would hide a holder that is stuck, or a paused one, so that a forgotten pause raises an alert.
     */
    private static final Sql LAST_SUCCESS = Sql.of("""
            from ingest_gc.run where usual and failed = 0 and stop in ('complete', 'max-jobs', 'max-duration')
                                 and (deleted > 0 or (skipped = 0 and stop = 'complete'))
                                 and greatest(started_at, finished_at) <= clock_timestamp()
            order by started_at desc limit 1""");

    public enum RunState implements Labelled {
        FINISHED,
        RUNNING,
        CRASHED
    }

    /**
     * Its settings are those that differed from the defaults. A run of release 1.0.0 has no settings, version or
     * machine.
     */
    public record StoredRun(
            @JsonUnwrapped RunReport report,
            RunState state,
            Instant startedAt,
            @Nullable Instant finishedAt,
            @Nullable Map<String, String> settings,
            @Nullable String version,
            @Nullable String machine) {}

    private RunStore() {}

    /**
     * Stores the start of a run, and is safe to repeat. A run that is dated in the future ran under a wrong clock. It
     * stops counting as scheduled, so that it does not become the latest run when that time comes.
     */
    static void begin(Database db, UUID run, RunSettings settings) {
        RunOrigin origin = settings.origin();
        Sql.of("""
                update ingest_gc.run set usual = false where usual and started_at > (select clock_timestamp());
                insert into ingest_gc.run (id, kept_until, settings, version, machine, usual)
                values ({run}, {keptUntil}, jsonb_object({names}, {values}), {version}, {machine}, {scheduled})
                on conflict do nothing
                """)
                .with("run", run)
                .with("keptUntil", settings.history().until())
                .with("names", origin.settings().keySet())
                .with("values", origin.settings().values())
                .with("version", RunOrigin.version())
                .with("machine", Operator.machine())
                .with("scheduled", origin.scheduled())
                .run(db);
    }

    /** A step of maintenance. The last success stays however old it is, since its age is what raises the alert. */
    static Sql prune(Retention history, UUID current) {
        return AdaptiveSteps.deleting(
                RUN,
                Sql.of("""
 id <> {run} and id is distinct from (select holder from ingest_gc.lease)
 and id is distinct from (select id {lastSuccess}) and {ended}""")
                        .with("run", current)
                        .with("lastSuccess", LAST_SUCCESS)
                        .with("ended", history.ended("started_at"))
                        .asCondition());
    }

    static void store(Database db, RunReport report) {
        Sql.of(update(RUN)
                        .set(RUN.FINISHED_AT, NOW)
                        .set(RUN.STOP, Objects.requireNonNull(report.stop()).label())
                        .set(RUN.ERROR, report.error().map(Failure::message).orElse(null))
                        .set(RUN.EXIT_CODE, report.exitCode())
                        .set(RUN.DELETED, report.jobs().deleted())
                        .set(RUN.SKIPPED, report.jobs().skipped())
                        .set(RUN.FAILED, report.jobs().failed())
                        .set(RUN.SWEEP_MILLIS, report.sweepMillis())
                        .set(RUN.QUEUED, report.webhooks().queued())
                        .set(RUN.DELIVERED, report.webhooks().delivered())
                        .set(RUN.HANDED_OVER, report.webhooks().handedOver())
                        .set(RUN.PENDING, report.webhooks().pending())
                        .set(RUN.PARKED, report.webhooks().parked())
                        .set(RUN.UNDO, report.undo())
                        .set(RUN.SCAN, report.scan().label())
                        .where(RUN.ID.eq(report.runId())))
                .run(db);
    }

    /** The latest first, but those dated in the future last. An unfinished run's counts come from its batches, so they are true after a crash too. */
    public static List<StoredRun> recent(Session db, int count, boolean onlyScheduled) {
        return Sql.of("""
                select id, state, started_at, finished_at, exit_code, skipped, failed, sweep_millis, delivered, handed_over, pending, parked,
                       undo, scan, usual, version, machine,
                       array(select key || '=' || value from jsonb_each_text(settings)) as settings,
                       case state when 'crashed' then 'error' else stop end as stop,
                       case state when 'crashed' then 'crashed, or lost the database, before it could finish' else error end as error,
                       deleted + coalesce(batch_deleted, 0) as deleted, queued + coalesce(batch_queued, 0) as queued
                from (select *, case when finished_at is not null then 'finished'
                                     when id = (select holder from ingest_gc.lease where expires_at > now()) then 'running'
                                     else 'crashed' end as state,
                             greatest(started_at, finished_at) > clock_timestamp() as future
                      from ingest_gc.run where usual or not {onlyScheduled}
                      order by future, coalesce(finished_at, started_at) desc limit {count}) run,
                     lateral (select sum((select sum(count) from unnest(jobs) count)) as batch_deleted, sum(queued) as batch_queued
                              from ingest_gc.batch
                              where run.finished_at is null and at >= run.started_at and run_id = run.id) unfinished
                order by future, coalesce(finished_at, started_at) desc
                """)
                .with("count", count)
                .with("onlyScheduled", onlyScheduled)
                .rows(db)
                .map(RunStore::stored);
    }

    private static StoredRun stored(org.jooq.Record row) {
        Optional<Failure> failure = Optional.ofNullable(row.get(RUN.ERROR))
                .map(message -> new Failure(Math.max(Failure.FAILED, row.get("exit_code", int.class)), message));
        ToLongFunction<Field<Long>> count = column -> row.get(column, Long.class);
        RunReport report = new RunReport(
                false,
                row.get(RUN.STOP, StopReason.class),
                JobCounts.of(
                        count.applyAsLong(RUN.DELETED),
                        count.applyAsLong(RUN.SKIPPED),
                        count.applyAsLong(RUN.FAILED),
                        count.applyAsLong(RUN.QUEUED)),
                count.applyAsLong(RUN.SWEEP_MILLIS),
                new Webhooks(
                        count.applyAsLong(RUN.QUEUED),
                        count.applyAsLong(RUN.DELIVERED),
                        count.applyAsLong(RUN.HANDED_OVER),
                        row.get(RUN.PENDING),
                        row.get(RUN.PARKED)),
                row.get(RUN.ID),
                failure,
                RecoveryCounts.NONE,
                row.get(RUN.UNDO),
                row.get(RUN.SCAN, ScanKind.class),
                List.of(),
                row.get(RUN.USUAL));
        Map<String, String> settings = new TreeMap<>();
        Stream.of(row.get("settings", String[].class))
                .map(setting -> setting.split("=", 2))
                .forEach(pair -> settings.put(pair[0], pair[1]));
        String version = row.get(RUN.VERSION);
        return new StoredRun(
                report,
                row.get("state", RunState.class),
                row.get(RUN.STARTED_AT, Instant.class),
                row.get(RUN.FINISHED_AT, Instant.class),
                version == null ? null : settings,
                version,
                row.get(RUN.MACHINE));
    }

    /** The latest of {@link #recent} runs that is over, whether it finished or crashed. */
    public static Optional<StoredRun> lastEnded(List<StoredRun> runs) {
        return runs.stream().filter(run -> run.state() != RunState.RUNNING).findFirst();
    }

    public static Optional<Instant> lastSuccess(Session db) {
        return Sql.of("select finished_at {lastSuccess}")
                .with("lastSuccess", LAST_SUCCESS)
                .first(db, Instant.class);
    }
}
