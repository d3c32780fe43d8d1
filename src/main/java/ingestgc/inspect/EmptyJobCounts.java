package ingestgc.inspect;

import static java.util.stream.Collectors.toMap;

import ingestgc.db.Database;
import ingestgc.db.KeysetPager;
import ingestgc.db.Sql;
import ingestgc.db.TransactionProfile;
import ingestgc.host.HostTables;
import ingestgc.rule.EmptyJobs;
import ingestgc.rule.Rule;
import ingestgc.rule.Rules;
import ingestgc.sweep.MissingDocuments;
import ingestgc.time.Deadline;
import java.time.Instant;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/**
 * The jobs that have no documents, by verdict. A kept job counts under each of its reasons.
 *
 * @param complete false if time ran out before the whole table was read
 */
public record EmptyJobCounts(
        long empty,
        long collectable,
        Map<String, Long> kept,
        Optional<Instant> oldestCollectableUpdatedAt,
        boolean complete) {
    /** The namespace is told apart only for the jobs that no rule keeps. */
    private record Kind(List<String> reasons, String namespace, long jobs, Instant oldest) {
        Kind plus(Kind other) {
            return new Kind(reasons, namespace, jobs + other.jobs, Collections.min(List.of(oldest, other.oldest)));
        }
    }

    public static EmptyJobCounts take(Database db, Rules rules, MissingDocuments missing, Deadline deadline) {
        Sql count = Sql.of("""
                select reasons, case reasons when '{}' then namespace else '' end as namespace, count(*) as jobs,
                       min(updated) at time zone 'UTC' as oldest
                from (select {reasons} as reasons, n.id as namespace, j."updatedAt" as updated
                      from (select * from {jobs} j where {empty} offset 0) j, {owners} offset 0) judged group by 1, 2
                """)
                .with("reasons", rules.reasons())
                .with("empty", Rules.empty())
                .with("owners", HostTables.ownersOf("j.\"namespaceId\""));
        Map<List<Object>, Kind> merged = new HashMap<>();
        boolean complete = EmptyJobs.windows(db, KeysetPager.START)
                .forEach(
                        deadline,
                        window -> count.with("jobs", EmptyJobs.mayBeIn(window))
                                .list(db.under(TransactionProfile.RANGE), Kind.class)
                                .forEach(kind ->
                                        merged.merge(List.of(kind.reasons(), kind.namespace()), kind, Kind::plus)));
        Collection<Kind> kinds = merged.values();
        Set<String> skipped = missing.namespacesToSkip(
                kinds.stream().filter(kind -> kind.reasons().isEmpty()).collect(toMap(Kind::namespace, Kind::jobs)),
                complete);
        Map<String, Long> kept = new LinkedHashMap<>();
        for (Rule rule : rules.all()) {
            kept.put(
                    rule.reason(),
                    kinds.stream()
                            .filter(kind -> kind.reasons().contains(rule.reason()))
                            .mapToLong(Kind::jobs)
                            .sum());
        }
        kept.put(
                MissingDocuments.REASON,
                kinds.stream()
                        .filter(kind -> skipped.contains(kind.namespace()))
                        .mapToLong(Kind::jobs)
                        .sum());
        kept.values().removeIf(jobs -> jobs == 0);
        List<Kind> garbage = kinds.stream()
                .filter(kind -> kind.reasons().isEmpty() && !skipped.contains(kind.namespace()))
                .toList();
        return new EmptyJobCounts(
                kinds.stream().mapToLong(Kind::jobs).sum(),
                garbage.stream().mapToLong(Kind::jobs).sum(),
                kept,
                garbage.stream().map(Kind::oldest).min(Comparator.naturalOrder()),
                complete);
    }
}
