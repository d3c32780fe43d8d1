package ingestgc.metrics;

import static ingestgc.db.TransactionProfile.BRIEF;
import static java.util.stream.Collectors.toMap;

import ingestgc.batch.StopReason;
import ingestgc.db.DatabaseException;
import ingestgc.db.Pool;
import ingestgc.db.Recovery;
import ingestgc.db.RecoveryCounts;
import ingestgc.db.SqlExecutor;
import ingestgc.db.TransactionProfile;
import ingestgc.dispatch.DeliveryCounts;
import ingestgc.erase.Expiry;
import ingestgc.hold.Holds;
import ingestgc.hold.Pause;
import ingestgc.outbox.WebhookBacklog;
import ingestgc.run.Failure;
import ingestgc.run.RunReport;
import ingestgc.run.RunStore;
import ingestgc.run.RunStore.StoredRun;
import ingestgc.schema.SchemaState;
import ingestgc.sweep.SweepResult;
import java.time.Duration;
import java.time.Instant;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Holds the Prometheus metrics of this process. Counters count this process's own work. Most gauges are read from the
 * database, so their values survive a restart. A gauge whose value is unknown is omitted instead of being reported as
 * zero.
 */
public final class Metrics {
    public static final String LAST_SUCCESS = "ingest_gc_last_success_timestamp_seconds";
    static final String LAST_RUN = "ingest_gc_last_run_timestamp_seconds";

    private static final Logger LOG = LoggerFactory.getLogger(Metrics.class);

    /**
     * The transaction settings for counting the webhook deliveries that have not been delivered. The statement timeout
     * is long, because a busy server takes many seconds to count millions of deliveries.
     */
    private static final TransactionProfile COUNTING = BRIEF.withStatementTimeout(Duration.ofMinutes(1));

    /**
     * The latest scheduled run.
     *
     * @param at the time at which the run ended, or at which it started if it crashed
     * @param own whether this process performed the run
     */
    record LastRun(RunReport report, Instant at, boolean own) {
        private boolean wasFollowedBy(LastRun other) {
            return !other.report.runId().equals(report.runId()) && other.at.isAfter(at);
        }
    }

    /**
     * The values of three Prometheus gauges, as read from the database.
     *
     * @param paused whether ingest-gc is paused
     * @param holds the number of holds in force on jobs, on namespaces and on organizations
     * @param overdueSeconds the number of seconds for which the oldest expired undo copy has been waiting to be erased
     */
    private record Protection(boolean paused, Map<String, Long> holds, long overdueSeconds) {}

    private final Map<String, Long> jobs = new HashMap<>(Map.of("deleted", 0L, "skipped", 0L, "failed", 0L));
    private boolean handoverFailing;
    private RecoveryCounts recoveries = RecoveryCounts.NONE;
    private @Nullable Recovery liveRecovery;
    private Optional<LastRun> lastRun = Optional.empty();
    private Optional<Instant> lastSuccess = Optional.empty();
    private Optional<WebhookBacklog> backlog = Optional.empty();
    private Optional<Protection> protection = Optional.empty();

    public synchronized void add(RunReport report) {
        lastRun = report.scheduled() ? Optional.of(new LastRun(report, Instant.now(), true)) : lastRun;
        byOutcome(report.sweep()).forEach((outcome, count) -> jobs.merge(outcome, count, Long::sum));
        add(report.recoveries());
    }

    public synchronized void add(RecoveryCounts more) {
        recoveries = recoveries.plus(more);
    }

    public synchronized void handover(boolean failing) {
        handoverFailing = failing;
    }

    /**
     * Makes {@code recovery} the source of the metric that counts database outages. The metric includes the outages
     * that {@code recovery} has already counted and those that it counts later. The counts of the previous source stay
     * in the total, but are no longer updated.
     */
    public synchronized void follow(Recovery recovery) {
        recoveries = allRecoveries();
        liveRecovery = recovery;
    }

    /**
     * Sets the time of the last successful run, unless it is already known. The caller takes this time from the
     * previous metrics file, so that the metric is still reported when the database cannot be reached.
     */
    synchronized void assumeSuccess(Instant at) {
        lastSuccess = lastSuccess.or(() -> Optional.of(at));
    }

    synchronized Optional<LastRun> lastRun() {
        return lastRun;
    }

    /**
     * Reads the gauges from the database, without retrying. If the database is unavailable, the gauges keep their
     * previous values.
     */
    public void read(Pool pool) {
        SqlExecutor db = pool.withoutRetries();
        try {
            if (SchemaState.read(db).status() == SchemaState.Status.READY) {
                update(
                        RunStore.lastEnded(RunStore.recent(db, 2, true)),
                        RunStore.lastSuccess(db),
                        new Protection(Pause.isOn(db), Holds.countByKind(db), Expiry.overdueSeconds(db)));
                WebhookBacklog.count(sql ->
                                pool.transaction(COUNTING, tx -> tx.andCommit().execute(sql)))
                        .ifPresent(this::update);
            }
        } catch (DatabaseException e) {
            LOG.debug("the metrics were not refreshed: {}", e.getMessage());
        }
    }

    private synchronized void update(Optional<StoredRun> run, Optional<Instant> success, Protection known) {
        Optional<LastRun> stored = run.map(
                one -> new LastRun(one.report(), Objects.requireNonNullElse(one.finishedAt(), one.startedAt()), false));
        // If this process performed the last run, prefer the result in memory, because the run may have lost its
        // database connection before it could store the result. Use the database's result once it has a later run.
        lastRun = lastRun.filter(
                        own -> own.own() && stored.filter(own::wasFollowedBy).isEmpty())
                .or(() -> stored);
        lastSuccess = success;
        protection = Optional.of(known);
    }

    private synchronized void update(WebhookBacklog waiting) {
        backlog = Optional.of(waiting);
    }

    public synchronized String text(DeliveryCounts sent, boolean withLastRun) {
        RecoveryCounts all = allRecoveries();
        PrometheusText metrics = new PrometheusText();
        metrics.counter("jobs", "Eligible jobs handled by this process, by outcome.", jobs);
        metrics.counter(
                "recoveries",
                "Database outages encountered by this process, by outcome.",
                Map.of("succeeded", all.succeeded(), "failed", all.failed(), "exhausted", all.exhausted()));
        metrics.counter(
                "webhook_deliveries", "Webhook deliveries handled by this process, by outcome.", sent.byOutcome());
        metrics.gauge("handover_failing", "1 if the latest hand-over to Agentset failed.", handoverFailing ? 1 : 0);
        lastSuccess.ifPresent(at ->
                metrics.gauge("last_success_timestamp_seconds", "When a run last succeeded.", at.getEpochSecond()));
        lastRun.filter(run -> withLastRun).ifPresent(run -> describe(run.report(), run.at(), metrics));
        protection.ifPresent(known -> {
            metrics.gauge("paused", "1 while collecting and sending are paused.", known.paused() ? 1 : 0);
            metrics.gauge("holds", "Number of holds in force, by kind.", "kind", known.holds());
            metrics.gauge(
                    "overdue_copy_age_seconds",
                    "Seconds since the oldest expired undo copy should have been erased.",
                    known.overdueSeconds());
        });
        backlog.ifPresent(waiting -> {
            Map<String, Long> states = Map.of("pending", waiting.pending(), "parked", waiting.parked());
            metrics.gauge("webhook_backlog", "Webhook deliveries that are pending or parked.", "state", states);
            metrics.gauge(
                    "webhook_oldest_pending_age_seconds",
                    "Age of the oldest pending webhook delivery.",
                    waiting.oldestPendingSeconds());
        });
        return metrics.text();
    }

    private static void describe(RunReport run, Instant at, PrometheusText metrics) {
        Map<String, Long> stops =
                Stream.of(StopReason.values()).collect(toMap(StopReason::label, stop -> stop == run.stop() ? 1L : 0L));
        metrics.gauge("last_run_timestamp_seconds", "When the last run ended.", at.getEpochSecond());
        metrics.gauge(
                "last_run_duration_seconds",
                "Time that the last run spent collecting jobs.",
                run.sweep().sweepMillis() / 1e3);
        metrics.gauge("last_run_failed", "1 if any part of the last run failed.", Math.min(1, run.exitCode()));
        metrics.gauge(
                "last_run_refused",
                "1 if the last run was refused because of invalid settings or an unsuitable database.",
                run.exitCode() > Failure.FAILED ? 1 : 0);
        metrics.gauge(
                "last_run_stop",
                "1 for the reason why the last run ended, and 0 for the other reasons.",
                "reason",
                stops);
        metrics.gauge(
                "last_run_namespaces_missing_documents",
                "Namespaces that the last run skipped for missing documents.",
                run.sweep().missing().namespaces());
        metrics.gauge(
                "last_run_jobs_missing_documents",
                "Jobs that the last run skipped for missing documents.",
                run.sweep().missing().jobs());
        metrics.gauge(
                "last_run_jobs",
                "Eligible jobs handled by the last run, by outcome.",
                "outcome",
                byOutcome(run.sweep()));
    }

    private RecoveryCounts allRecoveries() {
        return liveRecovery == null ? recoveries : recoveries.plus(liveRecovery.counts());
    }

    private static Map<String, Long> byOutcome(SweepResult jobs) {
        return Map.of("deleted", jobs.deleted(), "skipped", jobs.skipped(), "failed", jobs.failed());
    }
}
