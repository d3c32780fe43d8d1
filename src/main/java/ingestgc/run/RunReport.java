package ingestgc.run;

import com.fasterxml.jackson.annotation.JsonIgnore;
import com.fasterxml.jackson.annotation.JsonUnwrapped;
import ingestgc.db.RecoveryCounts;
import ingestgc.sweep.DocumentShortfall;
import ingestgc.sweep.JobCounts;
import ingestgc.sweep.ScanKind;
import ingestgc.sweep.StopReason;
import ingestgc.time.Durations;
import ingestgc.webhook.DeliveryCounts;
import ingestgc.webhook.WebhookBacklog;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * What a run did. The summary, the JSON, the stored history, the metrics and the exit code are all drawn from this.
 *
 * @param stop absent while the run is in progress
 * @param sweepMillis from the first scan to the last commit
 * @param undo whether it keeps copies
 * @param missingDocuments the namespaces that it skipped because documents are missing
 * @param scheduled false for a manual run, which says nothing about the health of the schedule
 */
public record RunReport(
        boolean dryRun,
        @Nullable StopReason stop,
        @JsonUnwrapped JobCounts jobs,
        long sweepMillis,
        Webhooks webhooks,
        UUID runId,
        Optional<Failure> error,
        RecoveryCounts recoveries,
        boolean undo,
        ScanKind scan,
        List<DocumentShortfall> missingDocuments,
        @JsonIgnore boolean scheduled) {

    /** The first three count this run's work. The others count the whole outbox, unless that was not read. */
    public record Webhooks(
            long queued,
            long delivered,
            long handedOver,
            @Nullable Long pending,
            @Nullable Long parked) {
        public static Webhooks of(long queued, DeliveryCounts sent, Optional<WebhookBacklog> backlog) {
            return new Webhooks(
                    queued,
                    sent.delivered(),
                    sent.handedOver(),
                    backlog.map(WebhookBacklog::pending).orElse(null),
                    backlog.map(WebhookBacklog::parked).orElse(null));
        }

        /** The end of a sentence, or nothing. */
        public String waiting() {
            return (handedOver == 0 ? "" : ", " + handedOver + " handed over")
                    + (pending == null ? "" : ", " + pending + " pending, " + parked + " parked");
        }
    }

    /** For a run that never began. */
    public static RunReport of(Failure refusal) {
        return new RunReport(
                false,
                StopReason.ERROR,
                JobCounts.NONE,
                0,
                Webhooks.of(0, DeliveryCounts.NOTHING, Optional.empty()),
                new UUID(0, 0),
                Optional.of(refusal),
                RecoveryCounts.NONE,
                false,
                ScanKind.FULL,
                List.of(),
                true);
    }

    public int exitCode() {
        return error.map(Failure::exitCode).orElse(jobs.failed() > 0 ? Failure.FAILED : 0);
    }

    public String summary() {
        String counts = dryRun
                ? "would delete " + count(jobs.eligible(), "job") + " and queue " + count(jobs.queued(), "webhook")
                        + (jobs.skipped() == 0 ? "" : ", and skip " + count(jobs.skipped(), "job"))
                : "deleted " + count(jobs.deleted(), "job") + ", skipped " + jobs.skipped() + ", failed "
                        + jobs.failed();
        return counts + " (" + Objects.requireNonNull(stop).label() + ", "
                + Durations.format(Duration.ofMillis(sweepMillis)) + ")";
    }

    private static String count(long count, String noun) {
        return count + " " + noun + (count == 1 ? "" : "s");
    }
}
