package ingestgc.sweep;

import com.fasterxml.jackson.annotation.JsonIgnore;
import com.fasterxml.jackson.annotation.JsonProperty;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.ToLongFunction;

/**
 * What became of some jobs.
 *
 * @param queued counts webhook deliveries
 * @param negatives the counters that went below zero
 */
public record JobCounts(
        long eligible,
        long deleted,
        long skipped,
        long failed,
        @JsonIgnore long queued,
        @JsonProperty("negativeCounters") List<NegativeCounter> negatives) {
    public static final JobCounts NONE = of(0, 0, 0, 0);

    /** For a real run, where every eligible job ends as one of the three. */
    public static JobCounts of(long deleted, long skipped, long failed, long queued) {
        return new JobCounts(deleted + skipped + failed, deleted, skipped, failed, queued, List.of());
    }

    /** Adds them up. Of two values of one negative counter, the lower is kept, since it is the later. */
    static JobCounts sum(Collection<JobCounts> parts) {
        Map<String, NegativeCounter> lowest = new TreeMap<>();
        parts.stream()
                .flatMap(part -> part.negatives.stream())
                .forEach(counter -> lowest.merge(
                        counter.kind() + " " + counter.id(), counter, (a, b) -> a.value() < b.value() ? a : b));
        ToLongFunction<ToLongFunction<JobCounts>> total =
                count -> parts.stream().mapToLong(count).sum();
        return new JobCounts(
                total.applyAsLong(JobCounts::eligible),
                total.applyAsLong(JobCounts::deleted),
                total.applyAsLong(JobCounts::skipped),
                total.applyAsLong(JobCounts::failed),
                total.applyAsLong(JobCounts::queued),
                List.copyOf(lowest.values()));
    }
}
