package ingestgc.run;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.toMap;

import ingestgc.db.DatabaseException;
import ingestgc.db.Limits;
import ingestgc.db.Migrations;
import ingestgc.db.Pool;
import ingestgc.db.Recoveries;
import ingestgc.db.Recovery;
import ingestgc.run.History.StoredRun;
import ingestgc.sweep.Stop;
import ingestgc.sweep.Tally;
import ingestgc.webhook.Backlog;
import ingestgc.webhook.Sent;
import io.prometheus.metrics.expositionformats.PrometheusTextFormatWriter;
import io.prometheus.metrics.model.snapshots.CounterSnapshot;
import io.prometheus.metrics.model.snapshots.CounterSnapshot.CounterDataPointSnapshot;
import io.prometheus.metrics.model.snapshots.GaugeSnapshot;
import io.prometheus.metrics.model.snapshots.GaugeSnapshot.GaugeDataPointSnapshot;
import io.prometheus.metrics.model.snapshots.Labels;
import io.prometheus.metrics.model.snapshots.MetricSnapshot;
import io.prometheus.metrics.model.snapshots.MetricSnapshots;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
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
    static final String CONTENT_TYPE = PrometheusTextFormatWriter.CONTENT_TYPE;
    static final String LAST_SUCCESS = "ingest_gc_last_success_timestamp_seconds";

    private static final Logger LOG = LoggerFactory.getLogger(Metrics.class);

    private final Map<String, Long> jobs = new HashMap<>(byOutcome(Tally.NONE));
    private Recoveries recoveries = Recoveries.NONE;
    private @Nullable Recovery watched;
    private Optional<Report> lastRun = Optional.empty();
    private Optional<Instant> lastSuccess = Optional.empty();
    private Optional<Backlog> backlog = Optional.empty();

    public synchronized void add(Report report) {
        lastRun = Optional.of(report);
        byOutcome(report.jobs()).forEach((outcome, count) -> jobs.merge(outcome, count, Long::sum));
        add(report.recoveries());
    }

    public synchronized void add(Recoveries more) {
        recoveries = recoveries.plus(more);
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

    /** Tries once. If the database is away, the gauges keep what was last known. */
    public void read(Pool pool) {
        try {
            if (pool.transaction(Limits.BRIEF, Migrations::version) == Migrations.LATEST) {
                pool.transaction(
                        Limits.BRIEF, tx -> know(History.recent(tx, 2), History.lastSuccess(tx), Backlog.count(tx)));
            }
        } catch (DatabaseException e) {
            LOG.debug("the metrics were not refreshed: {}", e.getMessage());
        }
    }

    private synchronized Metrics know(List<StoredRun> runs, Optional<Instant> success, Backlog waiting) {
        // Our own last run wins, because one that lost the database could not be stored.
        lastRun = lastRun.or(() -> History.lastEnded(runs).map(StoredRun::report));
        lastSuccess = success;
        backlog = Optional.of(waiting);
        return this;
    }

    synchronized String text(Sent sent) {
        Recoveries all = allRecoveries();
        Exposition metrics = new Exposition(new ArrayList<>());
        metrics.counter("jobs", "Eligible jobs that this process took up.", jobs);
        metrics.counter(
                "recoveries",
                "Database outages that this process met.",
                Map.of("succeeded", all.succeeded(), "failed", all.failed(), "exhausted", all.exhausted()));
        metrics.counter("webhook_deliveries", "What this process did with webhook deliveries.", sent.byOutcome());
        lastSuccess.ifPresent(at ->
                metrics.gauge("last_success_timestamp_seconds", "When a run last succeeded.", at.getEpochSecond()));
        lastRun.ifPresent(run -> {
            Map<String, Long> stops =
                    Stream.of(Stop.values()).collect(toMap(Stop::label, stop -> stop == run.stop() ? 1L : 0L));
            metrics.gauge("last_run_duration_seconds", "How long the last run collected.", run.sweepMillis() / 1e3);
            metrics.gauge("last_run_failed", "1 if the last run failed at anything.", Math.min(1, run.exitCode()));
            metrics.gauge("last_run_stop", "1 for the reason why the last run ended.", "reason", stops);
            metrics.gauge(
                    "last_run_jobs", "Eligible jobs that the last run took up.", "outcome", byOutcome(run.jobs()));
        });
        backlog.ifPresent(waiting -> {
            Map<String, Long> states = Map.of("pending", waiting.pending(), "parked", waiting.parked());
            metrics.gauge("webhook_backlog", "Deliveries that are waiting.", "state", states);
            metrics.gauge(
                    "webhook_oldest_pending_age_seconds",
                    "The oldest pending one's age.",
                    waiting.oldestPendingSeconds());
        });
        ByteArrayOutputStream text = new ByteArrayOutputStream();
        try {
            PrometheusTextFormatWriter.create().write(text, new MetricSnapshots(metrics.all()));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        return text.toString(UTF_8);
    }

    private Recoveries allRecoveries() {
        return watched == null ? recoveries : recoveries.plus(watched.counts());
    }

    private static Map<String, Long> byOutcome(Tally jobs) {
        return Map.of("deleted", jobs.deleted(), "skipped", jobs.skipped(), "failed", jobs.failed());
    }

    private record Exposition(List<MetricSnapshot> all) {
        void counter(String name, String help, Map<String, Long> byOutcome) {
            CounterSnapshot.Builder counter = CounterSnapshot.builder();
            byOutcome.forEach((key, value) -> counter.dataPoint(
                    new CounterDataPointSnapshot(value.doubleValue(), Labels.of("outcome", key), null, 0)));
            all.add(counter.name("ingest_gc_" + name).help(help).build());
        }

        void gauge(String name, String help, String label, Map<String, ? extends Number> values) {
            GaugeSnapshot.Builder gauge = GaugeSnapshot.builder();
            values.forEach((key, value) -> gauge.dataPoint(new GaugeDataPointSnapshot(
                    value.doubleValue(), label.isEmpty() ? Labels.EMPTY : Labels.of(label, key), null)));
            all.add(gauge.name("ingest_gc_" + name).help(help).build());
        }

        void gauge(String name, String help, Number value) {
            gauge(name, help, "", Map.of("", value));
        }
    }
}
