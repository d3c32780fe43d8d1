package ingestgc.rule;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.toMap;
import static java.util.stream.Collectors.toSet;

import com.fasterxml.jackson.annotation.JsonIgnore;
import com.fasterxml.jackson.annotation.JsonProperty;
import ingestgc.host.AtRest;
import ingestgc.rule.MissingDocuments.Shortfall;
import ingestgc.time.Deadline;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/** The namespaces that one scan skips for {@link MissingDocuments}. Of most of them it keeps only eight bytes. */
public final class SkippedNamespaces {
    private static final int LISTED = 1_000;

    /** Those that fail the run come first, and then those with the most jobs. */
    private static final Comparator<Shortfall> WORST_FIRST = Comparator.comparing(Shortfall::atRest)
            .thenComparingLong(Shortfall::jobs)
            .reversed()
            .thenComparing(Shortfall::namespace);

    /**
     * What a report says of them.
     *
     * @param worst the first {@link #LISTED} of them
     */
    public record Summary(
            @JsonProperty("missingDocuments") List<Shortfall> worst,
            @JsonProperty("namespacesMissingDocuments") long namespaces,
            @JsonIgnore long jobs) {
        public static final Summary NONE = new Summary(List.of(), 0, 0);

        /** Why the run fails, if any of them is at rest. */
        public Optional<String> refusal() {
            return worst.stream()
                    .findFirst()
                    .filter(Shortfall::atRest)
                    .map(
                            first -> "documents are missing, so " + describe(first)
                                    + ". After a TRUNCATE or during a restore, runs go on by themselves once the documents are back."
                                    + " If no document was lost, correct the counters: `ingest-gc reconcile --fix --counters documents`");
        }

        /** What to say if none is. */
        public Optional<String> warning() {
            return worst.stream()
                    .findFirst()
                    .filter(first -> !first.atRest())
                    .map(first -> describe(first) + " while it is still deleting there");
        }

        private String describe(Shortfall first) {
            return "%s jobs of %s are skipped, where %s of the %s documents that Agentset counts do not exist"
                    .formatted(
                            jobs,
                            namespaces == 1
                                    ? "namespace " + first.namespace()
                                    : namespaces + " namespaces, such as " + first.namespace() + ",",
                            first.missing(),
                            first.counted());
        }
    }

    private final MissingDocuments check;
    private final Deadline deadline;
    private Summary summary = Summary.NONE;

    /** A hash of each one's id, to count a namespace once that is in many pages. */
    private long[] seen = {};

    public SkippedNamespaces(MissingDocuments check, Deadline deadline) {
        this.check = check;
        this.deadline = deadline;
    }

    /** Judges the namespaces that have so many garbage jobs each, and returns those to skip. */
    public Set<String> among(Map<String, Long> garbage) {
        List<Shortfall> found = check.among(garbage, deadline);
        if (summary.refusal().isEmpty() && found.stream().anyMatch(Shortfall::atRest)) {
            // Before the first one fails the run, its counter gets time to catch up.
            deadline.sleep(AtRest.MOMENT);
            found = check.among(found.stream().collect(toMap(Shortfall::namespace, Shortfall::jobs)), deadline);
        }
        add(found);
        return found.stream().map(Shortfall::namespace).collect(toSet());
    }

    public Summary summary() {
        return summary;
    }

    private void add(List<Shortfall> found) {
        seen = LongStream.concat(
                        LongStream.of(seen),
                        found.stream()
                                .mapToLong(SkippedNamespaces::hash)
                                .filter(hash -> Arrays.binarySearch(seen, hash) < 0))
                .sorted()
                .toArray();
        Map<String, Shortfall> merged = Stream.concat(summary.worst().stream(), found.stream())
                .collect(toMap(
                        Shortfall::namespace,
                        one -> one,
                        (earlier, later) -> new Shortfall(
                                later.namespace(),
                                later.organization(),
                                later.counted(),
                                later.missing(),
                                earlier.atRest() || later.atRest(),
                                earlier.jobs() + later.jobs())));
        summary = new Summary(
                merged.values().stream().sorted(WORST_FIRST).limit(LISTED).toList(),
                seen.length,
                summary.jobs() + found.stream().mapToLong(Shortfall::jobs).sum());
    }

    private static long hash(Shortfall one) {
        return UUID.nameUUIDFromBytes(one.namespace().getBytes(UTF_8)).getLeastSignificantBits();
    }
}
