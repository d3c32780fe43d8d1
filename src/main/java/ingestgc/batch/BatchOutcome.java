package ingestgc.batch;

import ingestgc.batch.Batch.Owner;
import ingestgc.host.IdKind;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/** The outcome of a batch's transaction. Only a {@link Committed} batch has changed the database. */
public sealed interface BatchOutcome {
    /**
     * A namespace's or organization's job counter ({@code totalIngestJobs}) that is negative after a batch. A batch
     * subtracts only the jobs that it deleted, so the counter must already have been too low. The value is not clamped
     * to zero, because that would hide the error.
     */
    record NegativeCounter(IdKind kind, String id, long value) {}

    /**
     * The outcome of a batch whose transaction committed. The batch may have left some of its jobs unchanged, because
     * they were locked or no longer met the rules.
     *
     * @param jobs the number of jobs deleted or restored, by namespace id
     * @param restoredJobs the ids of the restored jobs, or an empty list if the batch deleted jobs
     * @param queued the number of webhook deliveries that the batch queued
     * @param took how long the server held the locks on the batch's jobs
     */
    record Committed(
            Map<String, Integer> jobs,
            List<String> restoredJobs,
            long queued,
            List<NegativeCounter> negativeCounters,
            Duration took)
            implements BatchOutcome {
        public int total() {
            return jobs.values().stream().mapToInt(Integer::intValue).sum();
        }
    }

    /**
     * The outcome of a batch that was rolled back because Agentset had locked, or had just changed, the namespaces or
     * organizations in {@code owners}.
     */
    record Busy(Set<Owner> owners) implements BatchOutcome {}

    /**
     * The outcome of a batch that was rolled back because a statement failed or timed out.
     *
     * @param namespace the id of the namespace that was being processed when the batch failed, if known
     */
    record Failed(String error, boolean timedOut, Optional<String> namespace) implements BatchOutcome {}

    /**
     * The outcome of a batch that was not started because the run is stopping. No later batch will be started either.
     */
    record Stopped(StopReason reason) implements BatchOutcome {}
}
