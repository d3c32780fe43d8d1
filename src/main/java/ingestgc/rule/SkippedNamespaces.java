package ingestgc.rule;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.toMap;
import static java.util.stream.Collectors.toSet;

import com.fasterxml.jackson.annotation.JsonIgnore;
import com.fasterxml.jackson.annotation.JsonProperty;
import ingestgc.host.AtRest;
import ingestgc.rule.MissingDocuments.Shortfall;
import ingestgc.rule.MissingDocuments.Total;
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

/**
 * The namespaces that one scan skips for {@link MissingDocuments}, and whether that fails the run. It does only if the
 * missing documents are more than {@code max-missing-documents} of all that are counted in the run's scope.
 */
public final class SkippedNamespaces {
    /** Only so many are kept in memory. The others are just counted. */
    private static final int LISTED = 1_000;

    /** Those in which Agentset is not deleting come first, and then those with the most jobs. */
    private static final Comparator<Shortfall> WORST_FIRST = Comparator.comparing(Shortfall::atRest)
            .thenComparingLong(Shortfall::jobs)
            .reversed()
            .thenComparing(Shortfall::namespace);

    /**
     * What a report says of them.
     *
     * @param worst the first {@link #LISTED} of them
     * @param refusal why the run fails, if it does
     * @param warning what to say if it does not
     */
    public record Summary(
            @JsonProperty("missingDocuments") List<Shortfall> worst,
            @JsonProperty("namespacesMissingDocuments") long namespaces,
            @JsonIgnore long jobs,
            @JsonIgnore Optional<String> refusal,
            @JsonIgnore Optional<String> warning) {
        public static final Summary NONE = ofCounts(0, 0);

        public static Summary ofCounts(long namespaces, long jobs) {
            return new Summary(List.of(), namespaces, jobs, Optional.empty(), Optional.empty());
        }
    }

    private final MissingDocuments check;
    private final Scope scope;
    private final Deadline deadline;
    private List<Shortfall> worst = List.of();
    private long jobs;

    /** A sorted hash of each one's id, so that a namespace which is in many pages counts once. */
    private long[] seen = {};

    /** The documents that are missing from those in which Agentset is not deleting. */
    private long missing;

    /** It is read when the first of those is found. */
    private Optional<Total> total = Optional.empty();

    public SkippedNamespaces(MissingDocuments check, Scope scope, Deadline deadline) {
        this.check = check;
        this.scope = scope;
        this.deadline = deadline;
    }

    /** Judges the namespaces that have so many garbage jobs each, and returns those to skip. */
    public Set<String> among(Map<String, Long> garbage) {
        List<Shortfall> found = check.among(garbage, deadline);
        boolean failedBefore = fails(missing);
        if (total.isEmpty() && found.stream().anyMatch(Shortfall::atRest)) {
            total = Optional.of(check.total(scope, deadline));
        }
        if (!failedBefore && fails(missing + newlyMissing(found))) {
            // Before they fail the run, their counters get time to catch up.
            deadline.sleep(AtRest.COUNTER_LAG);
            found = check.among(found.stream().collect(toMap(Shortfall::namespace, Shortfall::jobs)), deadline);
            total = found.stream().anyMatch(Shortfall::atRest) || missing > 0
                    ? Optional.of(check.total(scope, deadline))
                    : Optional.empty();
        }
        add(found);
        return found.stream().map(Shortfall::namespace).collect(toSet());
    }

    private boolean fails(long missingSoFar) {
        return total.filter(all -> check.areTooMany(Math.max(missingSoFar, all.knownMissing()), all.counted()))
                .isPresent();
    }

    public Summary summary() {
        if (worst.isEmpty()) {
            return Summary.NONE;
        }
        Shortfall first = worst.get(0);
        String skipped = "%s jobs of %s are skipped, where %s of the %s documents that Agentset counts do not exist"
                .formatted(
                        jobs,
                        seen.length == 1
                                ? "namespace " + first.namespace()
                                : seen.length + " namespaces, such as " + first.namespace() + ",",
                        first.missing(),
                        first.counted());
        String advice = ". If they were lost, as by a TRUNCATE or an unfinished restore, runs go on by themselves"
                + " once they are back. If none was lost, Agentset has left its counter too high: run "
                + check.fix(scope);
        boolean fails = fails(missing);
        return new Summary(
                worst,
                seen.length,
                jobs,
                Optional.of("more than max-missing-documents of all documents are missing, so " + skipped + advice)
                        .filter(why -> fails),
                Optional.of(skipped + (first.atRest() ? advice : " while it is still deleting there"))
                        .filter(why -> !fails));
    }

    private long newlyMissing(List<Shortfall> found) {
        return found.stream()
                .filter(one -> one.atRest() && isNew(one))
                .mapToLong(Shortfall::missing)
                .sum();
    }

    private boolean isNew(Shortfall one) {
        return Arrays.binarySearch(seen, hash(one)) < 0;
    }

    private void add(List<Shortfall> found) {
        missing += newlyMissing(found);
        jobs += found.stream().mapToLong(Shortfall::jobs).sum();
        seen = LongStream.concat(
                        LongStream.of(seen), found.stream().filter(this::isNew).mapToLong(SkippedNamespaces::hash))
                .sorted()
                .toArray();
        Map<String, Shortfall> merged = Stream.concat(worst.stream(), found.stream())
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
        worst = merged.values().stream().sorted(WORST_FIRST).limit(LISTED).toList();
    }

    private static long hash(Shortfall one) {
        return UUID.nameUUIDFromBytes(one.namespace().getBytes(UTF_8)).getLeastSignificantBits();
    }
}
