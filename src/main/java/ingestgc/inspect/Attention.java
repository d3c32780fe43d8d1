package ingestgc.inspect;

import static ingestgc.db.TransactionProfile.REPORT;

import ingestgc.db.Database;
import ingestgc.erase.Expiry;
import ingestgc.hold.Pause;
import ingestgc.outbox.WebhookBacklog;
import ingestgc.run.Failure;
import ingestgc.run.RunReport;
import ingestgc.time.Durations;
import ingestgc.watch.Watch.WatchState;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/**
 * Finds the problems that need an operator's attention, for the {@code status} command. The thresholds are the same as
 * in the supplied Prometheus alerts.
 */
public final class Attention {
    static final Duration WITHOUT_SUCCESS = Duration.ofHours(3);
    static final Duration PENDING = Duration.ofHours(12);
    static final Duration OVERDUE = Duration.ofHours(2);

    private Attention() {}

    /**
     * Returns a short description of each problem that needs an operator's attention.
     *
     * @param db a database from {@link ingestgc.schema.SchemaState#tablesOrEmpty}, on which queries work even if the
     *     ingest_gc tables have not been created yet
     */
    public static List<String> needed(
            Database db,
            Optional<RunReport> lastScheduled,
            Optional<Duration> sinceSuccess,
            WebhookBacklog webhooks,
            WatchState watch) {
        List<String> needs = new ArrayList<>();
        if (Pause.isOn(db)) {
            needs.add("ingest-gc is paused");
        }
        lastScheduled
                .map(RunReport::exitCode)
                .filter(code -> code != 0)
                .ifPresent(
                        code -> needs.add(code == Failure.FAILED ? "the last run failed" : "the last run was refused"));
        lastScheduled
                .map(run -> run.sweep().missing().namespaces())
                .filter(count -> count > 0)
                .ifPresent(count -> needs.add(
                        count + (count == 1 ? " namespace is" : " namespaces are") + " skipped for missing documents"));
        if (sinceSuccess.filter(time -> time.compareTo(WITHOUT_SUCCESS) <= 0).isEmpty()) {
            needs.add(sinceSuccess
                    .map(time -> "no run has succeeded for " + Durations.format(time))
                    .orElse("no run has succeeded yet"));
        }
        if (webhooks.parked() > 0) {
            needs.add(webhooks.parked() + (webhooks.parked() == 1 ? " webhook is parked" : " webhooks are parked"));
        }
        if (webhooks.oldestPendingSeconds() > PENDING.toSeconds()) {
            needs.add("a webhook has been pending for "
                    + Durations.format(Duration.ofSeconds(webhooks.oldestPendingSeconds())));
        }
        if (Expiry.overdueSeconds(db.withProfile(REPORT)) > OVERDUE.toSeconds()) {
            needs.add("expired undo copies have not been erased");
        }
        if (watch == WatchState.DISABLED) {
            needs.add("the watch is disabled");
        }
        return needs;
    }
}
