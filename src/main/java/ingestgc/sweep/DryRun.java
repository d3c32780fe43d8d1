package ingestgc.sweep;

import com.fasterxml.jackson.annotation.JsonIgnore;
import com.fasterxml.jackson.annotation.JsonProperty;
import ingestgc.db.Chunks;
import ingestgc.db.Database;
import ingestgc.db.KeysetPager;
import ingestgc.rule.Rules;
import ingestgc.time.Deadline;
import ingestgc.time.Durations;
import ingestgc.webhook.Subscriptions;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.ToIntFunction;

/** The full scan of a sweep, with counting in place of deleting. */
public record DryRun(Database db, Rules rules, SweepSettings settings, boolean webhooks) {
    /** What one namespace would lose, and the deliveries that would follow. It is small, since there may be many. */
    public record NamespaceForecast(
            String id,
            String organization,
            @JsonIgnore int completed,
            @JsonIgnore int failed,
            @JsonIgnore int cancelled,
            @JsonIgnore int endpoints) {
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

        @JsonProperty
        public long webhooks() {
            return eligible() * endpoints;
        }

        private NamespaceForecast plus(String status) {
            ToIntFunction<String> one = own -> own.equals(status) ? 1 : 0;
            return new NamespaceForecast(
                    id,
                    organization,
                    completed + one.applyAsInt("COMPLETED"),
                    failed + one.applyAsInt("FAILED"),
                    cancelled + one.applyAsInt("CANCELLED"),
                    endpoints);
        }
    }

    /** Starts where a real run would. It hands over each job as it finds it, and the namespaces at the end. */
    public SweepResult run(Deadline deadline, Consumer<Candidate> each, Consumer<NamespaceForecast> namespaces) {
        String cursor =
                rules.schema().canRead("cursor") ? new ScanCursor(db, rules.selection()).read() : KeysetPager.START;
        Scan scan = new Scan(db, rules, ScanKind.FULL, cursor, settings.maxMissingDocuments());
        Map<String, NamespaceForecast> forecasts = new TreeMap<>();
        long start = System.nanoTime();
        long eligible = 0;
        while (scan.hasNext(settings.maxJobs() - eligible, deadline)) {
            Scan.Found page = scan.next(settings.maxJobs() - eligible, deadline);

            Chunks.each(page.jobs().stream(), 10_000, jobs -> count(jobs, forecasts));
            page.jobs().forEach(each);
            eligible += page.jobs().size();
        }
        JobCounts counts = new JobCounts(
                eligible,
                0,
                DocumentShortfall.skippedJobs(scan.shortfalls()),
                0,
                forecasts.values().stream()
                        .mapToLong(NamespaceForecast::webhooks)
                        .sum(),
                List.of());
        forecasts.values().forEach(namespaces);
        return new SweepResult(
                scan.stop(deadline),
                counts,
                Durations.since(start),
                ScanKind.FULL,
                scan.shortfalls(),
                Optional.empty());
    }

    private void count(List<Candidate> jobs, Map<String, NamespaceForecast> forecasts) {
        List<String> unseen = jobs.stream()
                .map(Candidate::namespace)
                .distinct()
                .filter(id -> !forecasts.containsKey(id))
                .toList();
        Map<String, Integer> fanOut = webhooks && !unseen.isEmpty() ? Subscriptions.fanOut(db, unseen) : Map.of();
        for (Candidate job : jobs) {
            forecasts.compute(
                    job.namespace(),
                    (id, forecast) -> (forecast != null
                                    ? forecast
                                    : new NamespaceForecast(
                                            id, job.organization(), 0, 0, 0, fanOut.getOrDefault(id, 0)))
                            .plus(job.status()));
        }
    }
}
