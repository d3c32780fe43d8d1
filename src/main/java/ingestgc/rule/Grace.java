package ingestgc.rule;

import java.time.Duration;
import java.util.Map;
import java.util.TreeMap;

/** How long a job of each finished status is kept, so that its owner can read the result. */
public record Grace(Duration completed, Duration failed, Duration cancelled) {
    /** The only statuses that are ever collected. The others belong to a host workflow. */
    public Map<String, Duration> byStatus() {
        return new TreeMap<>(Map.of("COMPLETED", completed, "FAILED", failed, "CANCELLED", cancelled));
    }
}
