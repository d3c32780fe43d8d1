package ingestgc.rule;

import ingestgc.time.Durations;
import java.time.Duration;
import java.util.Collections;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;

/**
 * How long a job of each finished status is kept, so that its owner can read the result.
 *
 * @param afterEmptied how long it is kept after its last document was deleted
 */
public record Grace(Duration completed, Duration failed, Duration cancelled, Optional<Duration> afterEmptied) {
    /** A running crawl can look finished and empty for this long. */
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
                .map(shortest -> "a grace of " + Durations.format(shortest)
                        + " is under two hours, and a running crawl can look finished and empty for that long");
    }
}
