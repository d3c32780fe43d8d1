package ingestgc.sweep;

import ingestgc.db.DatabaseException;
import ingestgc.db.ErrorKind;
import ingestgc.sweep.Batch.Owner;
import ingestgc.sweep.SweepResult.NegativeCounter;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** How one transaction ended. Only the first changed anything. */
public sealed interface BatchOutcome {
    /**
     * It committed. Any jobs of the batch that it did not change no longer met the rules, or were locked.
     *
     * @param jobs how many it changed in each namespace
     * @param queued the webhook deliveries that it owes
     * @param took how long the server had its jobs locked
     */
    record Committed(Map<String, Integer> jobs, long queued, List<NegativeCounter> negativeCounters, Duration took)
            implements BatchOutcome {
        public int total() {
            return jobs.values().stream().mapToInt(Integer::intValue).sum();
        }
    }

    /** Agentset had these owners locked, or changed them under us. */
    record OwnersBusy(Set<Owner> owners) implements BatchOutcome {}

    /** The server rejected something in the batch, or it took too long. */
    record Failed(DatabaseException error) implements BatchOutcome {
        public boolean timedOut() {
            return error.kind() == ErrorKind.TIMEOUT;
        }
    }
}
