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
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.ToIntFunction;

/** A dry run: the full scan without the collector. */
public record Preview(Database db, Rules rules, SweepSettings settings, boolean webhooks) {
    /** What one namespace would lose, and the deliveries that would follow. It is small, since there may be many. */
    public record Loss(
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

        private Loss plus(String status) {
            ToIntFunction<String> one = own -> own.equals(status) ? 1 : 0;
            return new Loss(
                    id,
                    organization,
                    completed + one.applyAsInt("COMPLETED"),
                    failed + one.applyAsInt("FAILED"),
                    cancelled + one.applyAsInt("CANCELLED"),
                    endpoints);
        }
    }

    public record Previewed(SweepResult swept, Collection<Loss> namespaces) {}

    /** Starts where a real run would. The jobs are handed to {@code each} and not kept. */
    public Previewed run(Deadline deadline, Consumer<Candidate> each) {
        String cursor = rules.schema().canRead("cursor") ? new Cursor(db, rules.selection()).read() : KeysetPager.START;
        Scan scan = new Scan(db, rules, ScanKind.FULL, cursor, settings.maxMissingDocuments());
        Map<String, Loss> losses = new TreeMap<>();
        long start = System.nanoTime();
        long eligible = 0;
        while (scan.hasNext(settings.maxJobs() - eligible, deadline)) {
            Scan.Found page = scan.next(settings.maxJobs() - eligible, deadline);

            Chunks.each(page.jobs().stream(), 10_000, jobs -> count(jobs, losses));
            page.jobs().forEach(each);
            eligible += page.jobs().size();
        }
        Tally tally = new Tally(
                eligible,
                0,
                Shortfall.skippedJobs(scan.shortfalls()),
                0,
                losses.values().stream().mapToLong(Loss::webhooks).sum(),
                List.of());
        return new Previewed(
                new SweepResult(
                        scan.stop(deadline),
                        tally,
                        Durations.since(start),
                        ScanKind.FULL,
                        scan.shortfalls(),
                        Optional.empty()),
                losses.values());
    }

    private void count(List<Candidate> jobs, Map<String, Loss> losses) {
        List<String> unseen = jobs.stream()
                .map(Candidate::namespace)
                .distinct()
                .filter(id -> !losses.containsKey(id))
                .toList();
        Map<String, Integer> fanOut = webhooks && !unseen.isEmpty() ? Subscriptions.fanOut(db, unseen) : Map.of();
        for (Candidate job : jobs) {
            losses.compute(
                    job.namespace(),
                    (id, loss) -> (loss != null
                                    ? loss
                                    : new Loss(id, job.organization(), 0, 0, 0, fanOut.getOrDefault(id, 0)))
                            .plus(job.status()));
        }
    }
}
