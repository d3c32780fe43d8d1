package ingestgc.batch;

import ingestgc.batch.Batch.Owner;
import ingestgc.host.IdKind;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/** How one transaction ended. Only the first changed anything. */
public sealed interface BatchOutcome {
    /** A counter below zero, which had drifted before. Clamping it would hide that. */
    record NegativeCounter(IdKind kind, String id, long value) {}

    /**
     * It committed. Any jobs of the batch that it did not change no longer met the rules, or were locked.
     *
     * @param jobs how many it changed in each namespace
     * @param restoredJobs their ids, if it put them back
     * @param queued the webhook deliveries that it wrote
     * @param took how long the server had its jobs locked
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

    /** Agentset had these owners locked, or changed them under us. */
    record Busy(Set<Owner> owners) implements BatchOutcome {}

    /**
     * The server rejected something in the batch, or it took too long.
     *
     * @param namespace the one that it had come to, if that is known
     */
    record Failed(String error, boolean timedOut, Optional<String> namespace) implements BatchOutcome {}

    /** It was not started, and no later one will be. */
    record Stopped(StopReason reason) implements BatchOutcome {}
}
