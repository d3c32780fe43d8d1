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
 * Tracks the namespaces that a run skips because they may have lost documents by accident. Such a namespace has too few
 * documents for its {@code totalDocuments} counter (see {@link MissingDocuments}). Its jobs may only appear to be
 * empty, so they are kept.
 *
 * <p>This class also decides whether the loss is large enough to fail the run. It sums the counters of all namespaces
 * in the run's scope. The run fails only if the missing share of that sum exceeds {@code max-missing-documents}.
 */
public final class SkippedNamespaces {
    /** The maximum number of skipped namespaces whose details are kept in memory. Any others are only counted. */
    private static final int MAX_LISTED = 1_000;

    /**
     * The order in which a run reports the namespaces that it skipped for having fewer documents than their counters
     * say. A deletion in progress in Agentset can explain the difference, so namespaces with such a deletion come last.
     * Otherwise, the namespace with the most skipped jobs comes first.
     */
    private static final Comparator<Shortfall> WORST_FIRST = Comparator.comparing(Shortfall::atRest)
            .thenComparingLong(Shortfall::jobs)
            .reversed()
            .thenComparing(Shortfall::namespace);

    /**
     * A summary of the namespaces that were skipped because documents are missing, for use in a run's report.
     *
     * @param worst the details of up to {@link #MAX_LISTED} namespaces, in {@link #WORST_FIRST} order
     * @param namespaces the total number of skipped namespaces
     * @param jobs the total number of skipped jobs
     * @param refusal the error message, if so many documents are missing that the run fails
     * @param warning the warning message, if namespaces were skipped but the run does not fail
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

    /**
     * The namespaces that this run has skipped because they may have lost documents, as a sorted array of id hashes.
     * The scan can meet the same namespace several times. This array ensures that the run's totals include each
     * namespace only once.
     */
    private long[] seen = {};

    /**
     * The number of lost documents that this run has detected so far. Each namespace that the run skips adds the
     * difference between its {@code totalDocuments} counter and its actual number of documents. A namespace adds
     * nothing if Agentset is deleting jobs or documents in it.
     */
    private long missing;

    /**
     * The document totals for all namespaces in the run's scope. They give the number of documents that should exist
     * according to Agentset's counters, and how many of those are known to be missing. The totals are loaded only when
     * a namespace has an unexplained shortage of documents. A deletion in progress in Agentset counts as an
     * explanation.
     */
    private Optional<Total> total = Optional.empty();

    public SkippedNamespaces(MissingDocuments check, Scope scope, Deadline deadline) {
        this.check = check;
        this.scope = scope;
        this.deadline = deadline;
    }

    /**
     * Returns the ids of the given namespaces that may have lost documents by accident, and records them for the run's
     * report. Such a namespace has too few documents for its {@code totalDocuments} counter. Its jobs may only appear
     * to be empty, so the caller must skip them.
     *
     * @param garbage a map from the id of each namespace to check to its number of candidates for deletion
     */
    public Set<String> checkAndRecord(Map<String, Long> garbage) {
        List<Shortfall> found = check.findShortfalls(garbage, deadline);
        boolean failedBefore = fails(missing);
        if (total.isEmpty() && found.stream().anyMatch(Shortfall::atRest)) {
            total = Optional.of(check.total(scope, deadline));
        }
        if (!failedBefore && fails(missing + newlyMissing(found))) {
            // Before failing the run, give Agentset time to update its counters, and then check again.
            deadline.sleep(AtRest.COUNTER_LAG);
            found = check.findShortfalls(
                    found.stream().collect(toMap(Shortfall::namespace, Shortfall::jobs)), deadline);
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
        String skipped = "%s jobs of %s are skipped: %s of the %s documents that Agentset counts in %s are missing"
                .formatted(
                        jobs,
                        seen.length == 1
                                ? "namespace " + first.namespace()
                                : seen.length + " namespaces, such as " + first.namespace() + ",",
                        first.missing(),
                        first.counted(),
                        first.namespace());
        String advice = ". If the documents were lost, for example through a TRUNCATE or an unfinished database"
                + " restore, collection resumes automatically once they are restored. If none was lost, Agentset"
                + " has left its counter too high: run "
                + check.fixCommand(scope);
        boolean fails = fails(missing);
        return new Summary(
                worst,
                seen.length,
                jobs,
                Optional.of("in total, more documents are missing than max-missing-documents allows, and " + skipped
                                + advice)
                        .filter(why -> fails),
                Optional.of(skipped + (first.atRest() ? advice : ", but Agentset is still deleting in that namespace"))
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
        worst = merged.values().stream().sorted(WORST_FIRST).limit(MAX_LISTED).toList();
    }

    private static long hash(Shortfall one) {
        return UUID.nameUUIDFromBytes(one.namespace().getBytes(UTF_8)).getLeastSignificantBits();
    }
}
