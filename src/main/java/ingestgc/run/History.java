package ingestgc.run;

import static ingestgc.db.Tables.NOW;
import static ingestgc.db.Tables.RUN;
import static org.jooq.impl.DSL.insertInto;
import static org.jooq.impl.DSL.update;

import com.fasterxml.jackson.annotation.JsonUnwrapped;
import ingestgc.db.Database;
import ingestgc.db.Labelled;
import ingestgc.db.Limits;
import ingestgc.db.Recoveries;
import ingestgc.db.Session;
import ingestgc.db.Sql;
import ingestgc.run.Report.Webhooks;
import ingestgc.sweep.Stop;
import ingestgc.sweep.Tally;
import ingestgc.time.Deadline;
import ingestgc.webhook.Backlog;
import ingestgc.webhook.Outbox;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** The stored runs, and the end of everything that is older than {@code history}. */
public final class History {
    /** A busy run is no success: it would hide a holder that is stuck. */
    private static final Sql LAST_SUCCESS = Sql.of("""
            from ingest_gc.run where stop in ('complete', 'max-jobs', 'max-duration') and failed = 0
            order by started_at desc limit 1""");

    private static final int PRUNE_BATCH = 500;

    public enum RunState implements Labelled {
        FINISHED,
        RUNNING,
        CRASHED
    }

    public record StoredRun(
            @JsonUnwrapped Report report,
            RunState state,
            Instant startedAt,
            @Nullable Instant finishedAt) {}

    private record Row(
            UUID id,
            RunState state,
            Instant startedAt,
            @Nullable Instant finishedAt,
            @Nullable Stop stop,
            @Nullable String error,
            long deleted,
            long skipped,
            long failed,
            long sweepMillis,
            long queued,
            long delivered,
            long pending,
            long parked) {
        StoredRun run() {
            Webhooks webhooks = new Webhooks(queued, delivered, new Backlog(pending, parked, 0));
            Optional<Failure> failure = Optional.ofNullable(error).map(message -> new Failure(Failure.FAILED, message));
            return new StoredRun(
                    new Report(
                            false,
                            stop,
                            Tally.of(deleted, skipped, failed, queued),
                            sweepMillis,
                            webhooks,
                            id,
                            failure,
                            Recoveries.NONE),
                    state,
                    startedAt,
                    finishedAt);
        }
    }

    private History() {}

    static void begin(Database db, UUID run) {
        Sql.of(insertInto(RUN).set(RUN.id, run).onConflictDoNothing()).run(db);
    }

    static void store(Database db, Report report) {
        Sql.of(update(RUN)
                        .set(RUN.finishedAt, NOW)
                        .set(RUN.stop, Objects.requireNonNull(report.stop()).label())
                        .set(RUN.error, report.error().map(Failure::message).orElse(null))
                        .set(RUN.deleted, report.jobs().deleted())
                        .set(RUN.skipped, report.jobs().skipped())
                        .set(RUN.failed, report.jobs().failed())
                        .set(RUN.sweepMillis, report.sweepMillis())
                        .set(RUN.queued, report.webhooks().queued())
                        .set(RUN.delivered, report.webhooks().delivered())
                        .set(RUN.pending, report.webhooks().backlog().pending())
                        .set(RUN.parked, report.webhooks().backlog().parked())
                        .where(RUN.id.eq(report.runId())))
                .run(db);
    }

    /** The latest first. An unfinished run's counts come from its batches, so they are true after a crash too. */
    public static List<StoredRun> recent(Session tx, int count) {
        return Sql.of("""
                select id, state, started_at, finished_at, skipped, failed, sweep_millis, delivered, pending, parked,
                       case state when 'crashed' then 'error' else stop end as stop,
                       case state when 'crashed' then 'crashed, or lost the database, before it could finish' else error end as error,
                       deleted + coalesce(batch_deleted, 0) as deleted, queued + coalesce(batch_queued, 0) as queued
                from (select *, case when finished_at is not null then 'finished'
                                     when id = (select holder from ingest_gc.lease where expires_at > now()) then 'running'
                                     else 'crashed' end as state
                      from ingest_gc.run order by coalesce(finished_at, started_at) desc limit {count}) run,
                     lateral (select sum(cardinality(job_ids)) as batch_deleted, sum(queued) as batch_queued
                              from ingest_gc.batch
                              where run.finished_at is null and at >= run.started_at and run_id = run.id) unfinished
                order by coalesce(finished_at, started_at) desc
                """).with("count", count).list(tx, Row.class).stream()
                .map(Row::run)
                .toList();
    }

    /** The latest of {@link #recent} runs that is over, whether it finished or crashed. */
    public static Optional<StoredRun> lastEnded(List<StoredRun> runs) {
        return runs.stream().filter(run -> run.state() != RunState.RUNNING).findFirst();
    }

    public static Optional<Instant> lastSuccess(Session tx) {
        return Sql.of("select finished_at {lastSuccess}")
                .with("lastSuccess", LAST_SUCCESS)
                .first(tx, Instant.class);
    }

    /** Always does one batch, so that it keeps up even where every run is short of time. */
    static void prune(Database db, Duration history, Deadline deadline) {
        boolean more;
        do {
            more = pruneRuns(history).run(db) >= PRUNE_BATCH;
            more |= db.transaction(Limits.BRIEF, tx -> Outbox.prune(tx, history));
        } while (more && !deadline.isOver());
    }

    /** The last success stays however old it is: its age is what raises the alarm. */
    private static Sql pruneRuns(Duration history) {
        return Sql.of("""
                with cursors as (delete from ingest_gc.cursor where moved_at < now() - {history} and after_job = ''),
                runs as (
                    delete from ingest_gc.run where id = any(array(
                        select id from ingest_gc.run
                        where started_at < now() - {history} and coalesce(finished_at, started_at) < now() - {history}
                          and id is distinct from (select holder from ingest_gc.lease)
                          and id is distinct from (select id {lastSuccess})
                        limit {most}))
                    returning id),
                batches as (
                    delete from ingest_gc.batch where id = any(array(
                        select id from ingest_gc.batch where at < now() - {history} order by at limit {most}))
                    returning id)
                select 1 from runs union all select 1 from batches
                """)
                .with("history", history)
                .with("lastSuccess", LAST_SUCCESS)
                .with("most", PRUNE_BATCH);
    }
}
