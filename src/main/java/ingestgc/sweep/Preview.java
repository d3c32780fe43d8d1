package ingestgc.sweep;

import static java.util.stream.Collectors.counting;
import static java.util.stream.Collectors.groupingBy;

import ingestgc.db.Database;
import ingestgc.rule.Rules;
import ingestgc.time.Deadline;
import ingestgc.time.Durations;
import ingestgc.webhook.Routes;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Consumer;

/** A dry run: the scan without the collector. */
public record Preview(Database db, Rules rules, long maxJobs) {
    /** What one namespace would lose, by status, and the deliveries that would follow. */
    public record Loss(String id, String organization, long eligible, Map<String, Long> statuses, long webhooks) {
        Loss plus(Loss more) {
            Map<String, Long> sum = new TreeMap<>(statuses);
            more.statuses.forEach((status, count) -> sum.merge(status, count, Long::sum));
            return new Loss(id, organization, eligible + more.eligible, sum, webhooks + more.webhooks);
        }
    }

    public record Previewed(Swept swept, Collection<Loss> namespaces) {}

    /**
     * Goes round the table once.
     *
     * @param resume whether to start where a real run would
     * @param each is handed the jobs, which are not kept, so that memory does not grow with them
     */
    public Previewed run(boolean resume, Deadline deadline, Consumer<Candidate> each) {
        Scan scan = new Scan(db, rules, resume ? new Cursor(db, rules.selection()).read() : Scan.START);
        Map<String, Loss> losses = new TreeMap<>();
        long start = System.nanoTime();
        long eligible = 0;
        while (scan.hasNext(maxJobs - eligible, deadline)) {
            List<Candidate> jobs = scan.next(maxJobs - eligible, deadline).jobs();
            Map<String, List<Candidate>> namespaces = jobs.stream().collect(groupingBy(Candidate::namespace));
            Map<String, Integer> fanOut = Routes.fanOut(db, namespaces.keySet());
            namespaces.forEach((id, own) -> losses.merge(
                    id,
                    new Loss(
                            id,
                            own.get(0).organization(),
                            own.size(),
                            own.stream().collect(groupingBy(Candidate::status, TreeMap::new, counting())),
                            (long) own.size() * fanOut.getOrDefault(id, 0)),
                    Loss::plus));
            jobs.forEach(each);
            eligible += jobs.size();
        }
        Tally tally = new Tally(
                eligible,
                0,
                0,
                0,
                losses.values().stream().mapToLong(Loss::webhooks).sum(),
                List.of());
        return new Previewed(
                new Swept(scan.stop(deadline), tally, Durations.since(start), Optional.empty()), losses.values());
    }
}
