package ingestgc.run;

import com.fasterxml.jackson.annotation.JsonUnwrapped;
import ingestgc.db.Recoveries;
import ingestgc.sweep.Stop;
import ingestgc.sweep.Tally;
import ingestgc.time.Durations;
import ingestgc.webhook.Backlog;
import java.time.Duration;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * What a run did. The summary, the JSON, the stored history, the metrics and the exit code are all drawn from this.
 *
 * @param stop absent while the run is in progress
 * @param sweepMillis from the first scan to the last commit
 */
public record Report(
        boolean dryRun,
        @Nullable Stop stop,
        @JsonUnwrapped Tally jobs,
        long sweepMillis,
        Webhooks webhooks,
        UUID runId,
        Optional<Failure> error,
        Recoveries recoveries) {

    /** The first two count this run's work, and the backlog is the whole outbox when it ended. */
    public record Webhooks(
            long queued, long delivered, @JsonUnwrapped Backlog backlog) {}

    /** Code 3 promises that nothing was deleted. */
    public int exitCode() {
        int code = error.map(Failure::exitCode).orElse(jobs.failed() > 0 ? Failure.FAILED : 0);
        return jobs.deleted() > 0 ? Math.min(code, Failure.FAILED) : code;
    }

    public String summary() {
        String counts = dryRun
                ? "would delete " + count(jobs.eligible(), "job") + " and queue " + count(jobs.queued(), "webhook")
                : "deleted " + count(jobs.deleted(), "job") + ", skipped " + jobs.skipped() + ", failed "
                        + jobs.failed();
        return counts + " (" + Objects.requireNonNull(stop).label() + ", "
                + Durations.format(Duration.ofMillis(sweepMillis)) + ")";
    }

    private static String count(long count, String noun) {
        return count + " " + noun + (count == 1 ? "" : "s");
    }
}
