package ingestgc.sweep;

import com.fasterxml.jackson.annotation.JsonIgnore;
import com.fasterxml.jackson.annotation.JsonUnwrapped;
import ingestgc.batch.BatchOutcome.NegativeCounter;
import ingestgc.rule.SkippedNamespaces;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The job counts of a run or a dry run. In a real run, every job that met the deletion rules is counted as deleted,
 * skipped or failed.
 *
 * @param eligible the number of jobs that met the deletion rules, or null for a dry run that never began its scan
 * @param queued the number of webhook deliveries queued for the deleted jobs
 * @param sweepMillis the time spent scanning and deleting, excluding the preflight checks and the maintenance
 * @param missing the namespaces that were skipped because they may have lost documents by accident. Each has too few
 *     documents for its {@code totalDocuments} counter.
 */
public record SweepResult(
        @Nullable Long eligible,
        long deleted,
        long skipped,
        long failed,
        @JsonIgnore long queued,
        List<NegativeCounter> negativeCounters,
        long sweepMillis,
        ScanKind scan,
        @JsonUnwrapped SkippedNamespaces.Summary missing) {
    public long eligibleOrZero() {
        return eligible == null ? 0 : eligible;
    }
}
