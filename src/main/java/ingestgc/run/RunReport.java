package ingestgc.run;

import com.fasterxml.jackson.annotation.JsonIgnore;
import com.fasterxml.jackson.annotation.JsonUnwrapped;
import ingestgc.batch.StopReason;
import ingestgc.db.RecoveryCounts;
import ingestgc.dispatch.DeliveryCounts;
import ingestgc.outbox.WebhookBacklog;
import ingestgc.sweep.SweepProgress;
import ingestgc.sweep.SweepResult;
import ingestgc.time.Durations;
import java.time.Duration;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * The result of a run. The summary line, the JSON output, the stored history, the metrics and the exit code are all
 * derived from this report.
 *
 * @param stop the reason why the run stopped, or null while the run is in progress
 * @param undo whether the run keeps undo copies of the jobs that it deletes
 * @param scheduled false for a manual run, which is ignored when judging whether scheduled runs are healthy
 */
public record RunReport(
        boolean dryRun,
        @Nullable StopReason stop,
        @JsonUnwrapped SweepResult sweep,
        Webhooks webhooks,
        UUID runId,
        Optional<Failure> error,
        RecoveryCounts recoveries,
        boolean undo,
        @JsonIgnore boolean scheduled) {

    /**
     * The numbers of webhook deliveries in a run's report. The last two counts cover the whole database, and are null
     * if they were not read.
     *
     * @param queued the deliveries that this run queued
     * @param delivered the deliveries that this run sent successfully
     * @param handedOver the deliveries that this run passed to Agentset's own webhook task for sending
     * @param pending the deliveries that are waiting to be sent
     * @param parked the deliveries that have failed and are no longer retried
     */
    public record Webhooks(
            @Nullable Long queued,
            long delivered,
            long handedOver,
            @Nullable Long pending,
            @Nullable Long parked) {
        public static Webhooks of(@Nullable Long queued, DeliveryCounts sent, Optional<WebhookBacklog> backlog) {
            return new Webhooks(
                    queued,
                    sent.delivered(),
                    sent.handedOver(),
                    backlog.map(WebhookBacklog::pending).orElse(null),
                    backlog.map(WebhookBacklog::parked).orElse(null));
        }

        /**
         * Formats the counts of outstanding webhooks as text to append to a sentence, such as {@code ", 3 pending, 0
         * parked"}. A pending webhook is waiting for its next attempt. A parked webhook has failed and is no longer
         * retried. If any webhooks were handed over to Agentset for sending, the text starts with their count.
         */
        public String describeWaiting() {
            return (handedOver == 0 ? "" : ", " + handedOver + " handed over")
                    + (pending == null ? "" : ", " + pending + " pending, " + parked + " parked");
        }
    }

    /** Returns the report for a run that failed before it could start. */
    public static RunReport of(Failure refusal, boolean dryRun) {
        Webhooks none = new Webhooks(0L, 0, 0, null, null);
        SweepResult nothing = new SweepProgress().result();
        return new RunReport(
                dryRun,
                StopReason.ERROR,
                nothing,
                none,
                new UUID(0, 0),
                Optional.of(refusal),
                RecoveryCounts.NONE,
                false,
                true);
    }

    public int exitCode() {
        return error.map(Failure::exitCode).orElse(sweep.failed() > 0 ? Failure.FAILED : 0);
    }

    public String summary() {
        String counts = dryRun
                ? "would delete " + count(sweep.eligibleOrZero(), "job") + " and queue "
                        + count(sweep.queued(), "webhook")
                        + (sweep.skipped() == 0 ? "" : ", and skip " + count(sweep.skipped(), "job"))
                : "deleted " + count(sweep.deleted(), "job") + ", skipped " + sweep.skipped() + ", failed "
                        + sweep.failed();
        return counts + " (" + Objects.requireNonNull(stop).label() + ", "
                + Durations.format(Duration.ofMillis(sweep.sweepMillis())) + ")";
    }

    private static String count(long count, String noun) {
        return count + " " + noun + (count == 1 ? "" : "s");
    }
}
