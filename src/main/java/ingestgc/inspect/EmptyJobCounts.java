package ingestgc.inspect;

import static ingestgc.db.TransactionProfile.RANGE;
import static java.util.stream.Collectors.toMap;
import static java.util.stream.Collectors.toSet;

import ingestgc.db.Database;
import ingestgc.db.KeysetPager;
import ingestgc.db.Sql;
import ingestgc.host.HostTables;
import ingestgc.rule.EmptyJobs;
import ingestgc.rule.MissingDocuments;
import ingestgc.rule.MissingDocuments.Shortfall;
import ingestgc.rule.Rule;
import ingestgc.rule.Rules;
import ingestgc.rule.Scope;
import ingestgc.time.Deadline;
import java.time.Instant;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * Counts of the jobs that have no documents, divided into jobs that a run would delete and jobs that it would keep.
 *
 * @param kept the number of kept jobs for each reason. A job with several reasons is counted under each of them.
 * @param complete false if time ran out before the whole table was read
 */
public record EmptyJobCounts(
        long empty,
        long collectable,
        Map<String, Long> kept,
        Optional<Instant> oldestCollectableUpdatedAt,
        boolean complete) {
    /**
     * The limit on the number of namespaces that are buffered in memory while jobs are counted. A namespace waits in
     * the buffer to be checked for accidentally lost documents, because a run keeps the jobs of a namespace that has
     * lost documents. When the buffer reaches the limit, all its namespaces are checked and the buffer is cleared.
     */
    private static final int MAX_UNJUDGED = 20_000;

    /**
     * A count of empty jobs (jobs without documents) that share the same reasons for being kept, if any.
     *
     * @param reasons the codes of the reasons to keep the jobs, or an empty list if no reason has been found
     * @param namespace the jobs' namespace if it still needs checking, or otherwise an empty string. Before jobs count
     *     as deletable, their namespace is checked for accidentally lost documents.
     */
    private record Group(List<String> reasons, String namespace, long jobs, Instant oldest) {
        Group plus(Group other) {
            return new Group(reasons, namespace, jobs + other.jobs, Collections.min(List.of(oldest, other.oldest)));
        }
    }

    /** Counts the jobs that have no documents in the organizations and namespaces that {@code customers} selects. */
    public static EmptyJobCounts take(
            Database db, Rules rules, Scope customers, MissingDocuments missing, Deadline deadline) {
        Sql count = Sql.of("""
                select reasons, case reasons when '{}' then namespace else '' end as namespace, count(*) as jobs,
                       min(updated) at time zone 'UTC' as oldest
                from (select {reasons} as reasons, n.id as namespace, j."updatedAt" as updated
                      from (select * from {jobs} j where {empty} offset 0) j, {owners}
                      where {customers} offset 0) judged group by 1, 2
                """)
                .with("reasons", rules.reasons())
                .with("customers", customers.owners())
                .with("empty", Rules.empty())
                .with("owners", HostTables.ownersOfJob());
        Map<List<String>, Group> byReasons = new HashMap<>();
        Map<String, Group> unjudged = new HashMap<>();
        Runnable judge = () -> {
            Map<String, Long> jobs = unjudged.values().stream().collect(toMap(Group::namespace, Group::jobs));
            Set<String> skipped = missing.findShortfalls(jobs, deadline).stream()
                    .map(Shortfall::namespace)
                    .collect(toSet());
            unjudged.forEach((namespace, group) -> {
                List<String> reasons = skipped.contains(namespace) ? List.of(MissingDocuments.REASON) : List.of();
                byReasons.merge(reasons, new Group(reasons, "", group.jobs(), group.oldest()), Group::plus);
            });
            unjudged.clear();
        };
        // Reserve the last fifth of the time for the check for missing documents.
        boolean complete = EmptyJobs.windowsOfAllJobs(db, KeysetPager.START).forEach(deadline.share(0.8), window -> {
            for (Group group :
                    count.with("jobs", EmptyJobs.possiblyEmptyIn(window)).list(db.withProfile(RANGE), Group.class)) {
                if (group.reasons().isEmpty()) {
                    unjudged.merge(group.namespace(), group, Group::plus);
                } else {
                    byReasons.merge(group.reasons(), group, Group::plus);
                }
            }
            if (unjudged.size() >= MAX_UNJUDGED) {
                judge.run();
            }
        });
        judge.run();

        Collection<Group> groups = byReasons.values();
        Map<String, Long> kept = new LinkedHashMap<>();
        Stream.concat(rules.all().stream().map(Rule::reason), Stream.of(MissingDocuments.REASON))
                .forEach(reason ->
                        kept.put(reason, jobs(groups, group -> group.reasons().contains(reason))));
        kept.values().removeIf(jobs -> jobs == 0);
        Predicate<Group> garbage = group -> group.reasons().isEmpty();
        Optional<Instant> oldest =
                groups.stream().filter(garbage).map(Group::oldest).findAny();
        return new EmptyJobCounts(jobs(groups, group -> true), jobs(groups, garbage), kept, oldest, complete);
    }

    private static long jobs(Collection<Group> groups, Predicate<Group> test) {
        return groups.stream().filter(test).mapToLong(Group::jobs).sum();
    }
}
