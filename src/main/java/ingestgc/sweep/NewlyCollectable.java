package ingestgc.sweep;

import static ingestgc.db.TransactionProfile.LONG_INDEXED;
import static java.util.stream.Collectors.counting;
import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.toSet;

import ingestgc.batch.Candidate;
import ingestgc.db.Chunks;
import ingestgc.db.Database;
import ingestgc.db.KeysetPager;
import ingestgc.db.Sql;
import ingestgc.host.HostTables;
import ingestgc.rule.MissingDocuments;
import ingestgc.rule.MissingDocuments.Shortfall;
import ingestgc.rule.Rules;
import ingestgc.rule.SkippedNamespaces;
import ingestgc.time.Deadline;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Consumer;

/**
 * Finds the jobs that a run would delete under new settings but would keep under the old settings. The jobs are read
 * with a {@link Scan}, so only one page of them is in memory at a time.
 *
 * @param before the policy under the old settings, or empty if no run could start under them
 * @param after the policy under the new settings
 */
public record NewlyCollectable(Database db, Optional<Policy> before, Policy after) {
    /**
     * The criteria that decide whether a job is deleted under one set of settings.
     *
     * @param rules the conditions that the job must meet
     * @param missingDocuments the safety check that keeps all of a namespace's jobs if the namespace has too few
     *     documents for its {@code totalDocuments} counter
     */
    public record Policy(Rules rules, MissingDocuments missingDocuments) {}

    /**
     * The number of jobs that would be deleted under the new settings but kept under the old settings.
     *
     * @param complete false if the deadline passed before the whole table was scanned
     */
    public record Count(long jobs, boolean complete) {}

    /**
     * Finds the jobs that would be deleted under the new settings but kept under the old settings, passes each to
     * {@code jobs}, and returns their count.
     */
    public Count find(Deadline deadline, Consumer<Candidate> jobs) {
        SkippedNamespaces missing = new SkippedNamespaces(
                after.missingDocuments(), after.rules().selection().scope(), deadline);
        Scan scan = new Scan(db, after.rules(), ScanKind.FULL, KeysetPager.START, missing);
        LongAdder count = new LongAdder();
        while (scan.mayHaveMore(Long.MAX_VALUE, deadline)) {
            Chunks.each(scan.next(Long.MAX_VALUE, deadline).jobs().stream(), 10_000, some -> {
                Set<String> anyway =
                        before.map(old -> deletedUnder(old, some, deadline)).orElse(Set.of());
                some.stream().filter(job -> !anyway.contains(job.id())).forEach(jobs.andThen(job -> count.increment()));
            });
        }
        return new Count(count.sum(), scan.isComplete());
    }

    private Set<String> deletedUnder(Policy policy, List<Candidate> jobs, Deadline deadline) {
        Map<String, Long> namespaces = jobs.stream().collect(groupingBy(Candidate::namespace, counting()));
        Set<String> skipped = policy.missingDocuments().findShortfalls(namespaces, deadline).stream()
                .map(Shortfall::namespace)
                .collect(toSet());
        List<String> ids = jobs.stream()
                .filter(job -> !skipped.contains(job.namespace()))
                .map(Candidate::id)
                .toList();
        return Set.copyOf(
                Sql.of("select j.id from public.ingest_job j, {owners} where {jobs} and {jobRules} and {ownerRules}")
                        .with("owners", HostTables.ownersOfJob())
                        .with("jobs", HostTables.jobsAmong(ids))
                        .with("jobRules", policy.rules().aboutJob())
                        .with("ownerRules", policy.rules().aboutOwners())
                        .list(db.withProfile(LONG_INDEXED), String.class));
    }
}
