package ingestgc.run;

import static java.util.stream.Collectors.toMap;

import ingestgc.archive.Erasure;
import ingestgc.db.DatabaseException;
import ingestgc.db.OurSchema;
import ingestgc.db.Pause;
import ingestgc.db.Pool;
import ingestgc.db.Recoveries;
import ingestgc.db.Recovery;
import ingestgc.db.Session;
import ingestgc.db.TransactionProfile;
import ingestgc.rule.Holds;
import ingestgc.run.RunStore.StoredRun;
import ingestgc.sweep.Stop;
import ingestgc.sweep.Tally;
import ingestgc.webhook.Backlog;
import ingestgc.webhook.DeliveryCounts;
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
 * The Prometheus metrics. Counters count this process; gauges come from the database, so they survive a restart. A
 * gauge whose value is unknown is left out, never shown as zero.
 */
public final class Metrics {
    static final String LAST_SUCCESS = "ingest_gc_last_success_timestamp_seconds";
    static final String LAST_RUN = "ingest_gc_last_run_timestamp_seconds";

    private static final Logger LOG = LoggerFactory.getLogger(Metrics.class);

    /** The latest run that speaks for the schedule. */
    record LastRun(Report report, Instant at, boolean own) {}

    private record Guards(boolean paused, Map<String, Long> holds, long overdueSeconds) {}

    private final Map<String, Long> jobs = new HashMap<>(byOutcome(Tally.NONE));
    private boolean handoverFailing;
    private Recoveries recoveries = Recoveries.NONE;
    private @Nullable Recovery watched;
    private Optional<LastRun> lastRun = Optional.empty();
    private Optional<Instant> lastSuccess = Optional.empty();
    private Optional<Backlog> backlog = Optional.empty();
    private Optional<Guards> guards = Optional.empty();

    public synchronized void add(Report report) {
        lastRun = report.scheduled() ? Optional.of(new LastRun(report, Instant.now(), true)) : lastRun;
        byOutcome(report.jobs()).forEach((outcome, count) -> jobs.merge(outcome, count, Long::sum));
        add(report.recoveries());
    }

    public synchronized void add(Recoveries more) {
        recoveries = recoveries.plus(more);
    }

    public synchronized void handover(boolean failing) {
        handoverFailing = failing;
    }

    /** Counts a recovery that is still in use, in place of the one watched before. */
    synchronized void watch(Recovery recovery) {
        recoveries = allRecoveries();
        watched = recovery;
    }

    /** For a last success that is known from elsewhere than the database. */
    synchronized void assumeSuccess(Instant at) {
        lastSuccess = lastSuccess.or(() -> Optional.of(at));
    }

    synchronized Optional<LastRun> lastRun() {
        return lastRun;
    }

    /** Tries once. If the database is away, the gauges keep what was last known. */
    public void read(Pool pool) {
        Session db = sql -> pool.transaction(TransactionProfile.BRIEF, tx -> tx.execute(sql));
        try {
            if (OurSchema.read(db).isReadable()) {
                know(
                        RunStore.lastEnded(RunStore.recent(db, 2, true)),
                        RunStore.lastSuccess(db),
                        new Guards(Pause.isOn(db), Holds.countByKind(db), Erasure.overdueSeconds(db)),
                        Backlog.count(db));
            }
        } catch (DatabaseException e) {
            LOG.debug("the metrics were not refreshed: {}", e.getMessage());
        }
    }

    private synchronized void know(
            Optional<StoredRun> run, Optional<Instant> success, Guards known, Optional<Backlog> waiting) {
        // Our own last run wins, because one that lost the database could not be stored.
        lastRun = lastRun.filter(LastRun::own)
                .or(() -> run.map(stored -> new LastRun(
                        stored.report(), Objects.requireNonNullElse(stored.finishedAt(), stored.startedAt()), false)));
        lastSuccess = success;
        guards = Optional.of(known);
        backlog = waiting;
    }

    synchronized String text(DeliveryCounts sent, boolean withLastRun) {
        Recoveries all = allRecoveries();
        Exposition metrics = new Exposition();
        metrics.counter("jobs", "Eligible jobs that this process took up.", jobs);
        metrics.counter(
                "recoveries",
                "Database outages that this process met.",
                Map.of("succeeded", all.succeeded(), "failed", all.failed(), "exhausted", all.exhausted()));
        metrics.counter("webhook_deliveries", "What this process did with webhook deliveries.", sent.byOutcome());
        metrics.gauge("handover_failing", "1 if the latest hand-over to Agentset failed.", handoverFailing ? 1 : 0);
        lastSuccess.ifPresent(at ->
                metrics.gauge("last_success_timestamp_seconds", "When a run last succeeded.", at.getEpochSecond()));
        lastRun.filter(run -> withLastRun).ifPresent(run -> describe(run.report(), run.at(), metrics));
        guards.ifPresent(known -> {
            metrics.gauge("paused", "1 while collecting and sending are paused.", known.paused() ? 1 : 0);
            metrics.gauge("holds", "The holds in force.", "kind", known.holds());
            metrics.gauge(
                    "overdue_copy_age_seconds",
                    "How long ago the oldest copy should have been erased.",
                    known.overdueSeconds());
        });
        backlog.ifPresent(waiting -> {
            Map<String, Long> states = Map.of("pending", waiting.pending(), "parked", waiting.parked());
            metrics.gauge("webhook_backlog", "Deliveries that are waiting.", "state", states);
            metrics.gauge(
                    "webhook_oldest_pending_age_seconds",
                    "The oldest pending one's age.",
                    waiting.oldestPendingSeconds());
        });
        return metrics.text();
    }

    private static void describe(Report run, Instant at, Exposition metrics) {
        Map<String, Long> stops =
                Stream.of(Stop.values()).collect(toMap(Stop::label, stop -> stop == run.stop() ? 1L : 0L));
        metrics.gauge("last_run_timestamp_seconds", "When the last run ended.", at.getEpochSecond());
        metrics.gauge("last_run_duration_seconds", "How long the last run collected.", run.sweepMillis() / 1e3);
        metrics.gauge("last_run_failed", "1 if the last run failed at anything.", Math.min(1, run.exitCode()));
        metrics.gauge(
                "last_run_refused",
                "1 if its settings or its database were refused.",
                run.exitCode() > Failure.FAILED ? 1 : 0);
        metrics.gauge("last_run_stop", "1 for the reason why the last run ended.", "reason", stops);
        metrics.gauge("last_run_jobs", "Eligible jobs that the last run took up.", "outcome", byOutcome(run.jobs()));
    }

    private Recoveries allRecoveries() {
        return watched == null ? recoveries : recoveries.plus(watched.counts());
    }

    private static Map<String, Long> byOutcome(Tally jobs) {
        return Map.of("deleted", jobs.deleted(), "skipped", jobs.skipped(), "failed", jobs.failed());
    }
}
