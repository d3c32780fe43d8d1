package ingestgc.rule;

import ingestgc.time.Durations;
import java.time.Duration;
import java.util.Collections;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;

/**
 * The grace periods for completed, failed and cancelled jobs. A job is kept for its grace period after its last update,
 * so that the customer can read the result.
 *
 * @param afterEmptied how long a job is kept after its last document was deleted, or empty for no such period
 */
public record Grace(Duration completed, Duration failed, Duration cancelled, Optional<Duration> afterEmptied) {
    /**
     * The longest time for which the job of a running web crawl can appear finished and empty. A shorter grace period
     * could let such a job be deleted while Agentset is still crawling. {@link #warning} therefore reports any grace
     * period below this value.
     */
    private static final Duration LONGEST_CRAWL = Duration.ofHours(2);

    public Map<String, Duration> byStatus() {
        return new TreeMap<>(Map.of("COMPLETED", completed, "FAILED", failed, "CANCELLED", cancelled));
    }

    public Duration shortest() {
        return Collections.min(byStatus().values());
    }

    public Optional<String> warning() {
        return Optional.of(shortest())
                .filter(shortest -> shortest.compareTo(LONGEST_CRAWL) < 0)
                .map(shortest -> "a grace period of " + Durations.format(shortest)
                        + " is under two hours, and the job of a running crawl can appear finished and empty"
                        + " for two hours");
    }
}
