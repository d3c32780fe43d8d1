package ingestgc.run;

import static ingestgc.db.Tables.NOW;
import static ingestgc.db.Tables.RUN;
import static org.jooq.impl.DSL.update;

import com.fasterxml.jackson.annotation.JsonUnwrapped;
import ingestgc.db.Database;
import ingestgc.db.Labelled;
import ingestgc.db.Operator;
import ingestgc.db.Recoveries;
import ingestgc.db.Session;
import ingestgc.db.Sql;
import ingestgc.run.Report.Webhooks;
import ingestgc.sweep.ScanKind;
import ingestgc.sweep.Stop;
import ingestgc.sweep.Tally;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** The stored runs. */
public final class RunStore {
    /**
     * A run that had work and deleted none of it is no success. Nor is a busy one, which would hide a holder that is
     * stuck, or a paused one, so that a forgotten pause raises the alarm.
     */
    static final Sql LAST_SUCCESS = Sql.of("""
            from ingest_gc.run where usual and failed = 0 and stop in ('complete', 'max-jobs', 'max-duration')
                                 and (deleted > 0 or (skipped = 0 and stop = 'complete'))
                                 and greatest(started_at, finished_at) <= clock_timestamp()
            order by started_at desc limit 1""");

    public enum RunState implements Labelled {
        FINISHED,
        RUNNING,
        CRASHED
    }

    /** Its settings are those that differed from the defaults. A run of an early release recorded none of the three. */
    public record StoredRun(
            @JsonUnwrapped Report report,
            RunState state,
            Instant startedAt,
            @Nullable Instant finishedAt,
            @Nullable Map<String, String> settings,
            @Nullable String version,
            @Nullable String machine) {}

    private record Row(
            UUID id,
            RunState state,
            Instant startedAt,
            @Nullable Instant finishedAt,
            @Nullable Stop stop,
            @Nullable String error,
            int exitCode,
            long deleted,
            long skipped,
            long failed,
            long sweepMillis,
            long queued,
            long delivered,
            long handedOver,
            @Nullable Long pending,
            @Nullable Long parked,
            boolean undo,
            ScanKind scan,
            boolean usual,
            List<String> settings,
            @Nullable String version,
            @Nullable String machine) {
        StoredRun run() {
            Optional<Failure> failure =
                    Optional.ofNullable(error).map(message -> new Failure(Math.max(Failure.FAILED, exitCode), message));
            Report report = new Report(
                    false,
                    stop,
                    Tally.of(deleted, skipped, failed, queued),
                    sweepMillis,
                    new Webhooks(queued, delivered, handedOver, pending, parked),
                    id,
                    failure,
                    Recoveries.NONE,
                    undo,
                    scan,
                    List.of(),
                    usual);
            Map<String, String> given = new TreeMap<>();
            settings.stream().map(setting -> setting.split("=", 2)).forEach(pair -> given.put(pair[0], pair[1]));
            return new StoredRun(
                    report, state, startedAt, finishedAt, version == null ? null : given, version, machine);
        }
    }

    private RunStore() {}

    /**
     * Safe to repeat. A run that is dated in the future ran under a wrong clock. It stops counting for the schedule, so
     * that it does not pass for the latest when that time comes.
     */
    static void begin(Database db, UUID run, RunSettings settings) {
        Origin origin = settings.origin();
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
                .with("version", Origin.version())
                .with("machine", Operator.machine())
                .with("scheduled", origin.scheduled())
                .run(db);
    }

    static void store(Database db, Report report) {
        Sql.of(update(RUN)
                        .set(RUN.finishedAt, NOW)
                        .set(RUN.stop, Objects.requireNonNull(report.stop()).label())
                        .set(RUN.error, report.error().map(Failure::message).orElse(null))
                        .set(RUN.exitCode, report.exitCode())
                        .set(RUN.deleted, report.jobs().deleted())
                        .set(RUN.skipped, report.jobs().skipped())
                        .set(RUN.failed, report.jobs().failed())
                        .set(RUN.sweepMillis, report.sweepMillis())
                        .set(RUN.queued, report.webhooks().queued())
                        .set(RUN.delivered, report.webhooks().delivered())
                        .set(RUN.handedOver, report.webhooks().handedOver())
                        .set(RUN.pending, report.webhooks().pending())
                        .set(RUN.parked, report.webhooks().parked())
                        .set(RUN.undo, report.undo())
                        .set(RUN.scan, report.scan().label())
                        .where(RUN.id.eq(report.runId())))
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
                """).with("count", count).with("onlyScheduled", onlyScheduled).list(db, Row.class).stream()
                .map(Row::run)
                .toList();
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
