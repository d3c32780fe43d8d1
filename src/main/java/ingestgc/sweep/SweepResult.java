package ingestgc.sweep;

import com.fasterxml.jackson.annotation.JsonIgnore;
import com.fasterxml.jackson.annotation.JsonUnwrapped;
import ingestgc.batch.BatchOutcome.NegativeCounter;
import ingestgc.rule.SkippedNamespaces;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What a sweep or a dry run did. In a real run, each eligible job is deleted, skipped or failed.
 *
 * @param eligible null for a dry run that never began its scan
 * @param queued the webhook deliveries that the deleted jobs are owed
 * @param sweepMillis the time for scanning and deleting, without the checks before and the maintenance after
 * @param missing the namespaces that it skipped because documents are missing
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
