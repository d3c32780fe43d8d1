package ingestgc.sweep;

import com.fasterxml.jackson.annotation.JsonIgnore;
import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonPropertyOrder;
import ingestgc.batch.Candidate;
import ingestgc.batch.StopReason;
import ingestgc.db.Chunks;
import ingestgc.db.Database;
import ingestgc.outbox.Subscriptions;
import ingestgc.rule.MissingDocuments;
import ingestgc.rule.Rules;
import ingestgc.rule.SkippedNamespaces;
import ingestgc.time.Deadline;
import ingestgc.time.Durations;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.ToIntFunction;

/** A dry run, which scans all jobs and counts those that a real run would delete, without deleting them. */
public record DryRun(
        Database db,
        Rules rules,
        MissingDocuments missingDocuments,
        SweepSettings settings,
        boolean webhooks,
        SweepProgress progress) {
    /**
     * The number of jobs that a real run would delete from one namespace, by status, and the number of webhook
     * deliveries that it would queue. The record is kept small, because a dry run holds one in memory for each
     * namespace.
     */
    @JsonPropertyOrder({"id", "organization", "eligible", "statuses", "webhooks"})
    public record NamespaceForecast(
            String id,
            String organization,
            @JsonIgnore int completed,
            @JsonIgnore int failed,
            @JsonIgnore int cancelled,
            long webhooks) {
        @JsonProperty
        public long eligible() {
            return (long) completed + failed + cancelled;
        }

        @JsonProperty
        public Map<String, Integer> statuses() {
            Map<String, Integer> statuses =
                    new TreeMap<>(Map.of("COMPLETED", completed, "FAILED", failed, "CANCELLED", cancelled));
            statuses.values().removeIf(count -> count == 0);
            return statuses;
        }

        /** Returns the sum of the given forecasts, labelled for use as the totals row of a table. */
        public static NamespaceForecast total(List<NamespaceForecast> all) {
            return all.stream()
                    .reduce(
                            new NamespaceForecast("all " + all.size() + " namespaces", "", 0, 0, 0, 0),
                            NamespaceForecast::plus);
        }

        private static NamespaceForecast of(Candidate job, int endpoints) {
            ToIntFunction<String> count = status -> status.equals(job.status()) ? 1 : 0;
            return new NamespaceForecast(
                    job.namespace(),
                    job.organization(),
                    count.applyAsInt("COMPLETED"),
                    count.applyAsInt("FAILED"),
                    count.applyAsInt("CANCELLED"),
                    endpoints);
        }

        private NamespaceForecast plus(NamespaceForecast more) {
            return new NamespaceForecast(
                    id,
                    organization,
                    completed + more.completed,
                    failed + more.failed,
                    cancelled + more.cancelled,
                    webhooks + more.webhooks);
        }
    }

    /**
     * Performs the dry run and returns the reason why it stopped. The scan starts at the job id where a real run would
     * start.
     *
     * @param jobs receives each job that would be deleted, as it is found
     * @param namespaces receives the forecast for each namespace when the scan ends
     */
    public StopReason run(Deadline deadline, Consumer<Candidate> jobs, Consumer<NamespaceForecast> namespaces) {
        String cursor =
                new ScanCursor(rules.schema().tableOrEmptyIfUnreadable(db, "cursor"), rules.selection()).position();
        SkippedNamespaces missing =
                new SkippedNamespaces(missingDocuments, rules.selection().scope(), deadline);
        Scan scan = new Scan(db, rules, ScanKind.FULL, cursor, missing);
        Map<String, NamespaceForecast> forecasts = new TreeMap<>();
        long start = System.nanoTime();
        long jobsLeft = settings.maxJobs();
        try {
            while (scan.mayHaveMore(jobsLeft, deadline)) {
                List<Candidate> page = scan.next(jobsLeft, deadline).jobs();
                Chunks.each(page.stream(), 10_000, some -> count(some, forecasts));
                page.forEach(jobs);
                jobsLeft -= page.size();
            }
            return scan.stopReason(deadline);
        } finally {
            progress.setForecast(forecasts.values());
            progress.setMissing(missing.summary());
            progress.setTime(Durations.since(start));
            forecasts.values().forEach(namespaces);
        }
    }

    private void count(List<Candidate> jobs, Map<String, NamespaceForecast> forecasts) {
        List<String> namespaces =
                jobs.stream().map(Candidate::namespace).distinct().toList();
        Map<String, Integer> fanOut = webhooks ? Subscriptions.fanOut(db, namespaces) : Map.of();
        for (Candidate job : jobs) {
            NamespaceForecast one = NamespaceForecast.of(job, fanOut.getOrDefault(job.namespace(), 0));
            forecasts.merge(job.namespace(), one, NamespaceForecast::plus);
        }
    }
}
