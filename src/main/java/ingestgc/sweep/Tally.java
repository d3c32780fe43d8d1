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
public record Tally(
        long eligible,
        long deleted,
        long skipped,
        long failed,
        @JsonIgnore long queued,
        @JsonProperty("negativeCounters") List<NegativeCounter> negatives) {
    public static final Tally NONE = of(0, 0, 0, 0);

    /** For a real run, where every eligible job ends as one of the three. */
    public static Tally of(long deleted, long skipped, long failed, long queued) {
        return new Tally(deleted + skipped + failed, deleted, skipped, failed, queued, List.of());
    }

    /** Of two values of one counter, the lower is the later. */
    static Tally sum(Collection<Tally> parts) {
        Map<String, NegativeCounter> lowest = new TreeMap<>();
        parts.stream()
                .flatMap(part -> part.negatives.stream())
                .forEach(counter -> lowest.merge(
                        counter.kind() + " " + counter.id(), counter, (a, b) -> a.value() < b.value() ? a : b));
        ToLongFunction<ToLongFunction<Tally>> total =
                count -> parts.stream().mapToLong(count).sum();
        return new Tally(
                total.applyAsLong(Tally::eligible),
                total.applyAsLong(Tally::deleted),
                total.applyAsLong(Tally::skipped),
                total.applyAsLong(Tally::failed),
                total.applyAsLong(Tally::queued),
                List.copyOf(lowest.values()));
    }
}
