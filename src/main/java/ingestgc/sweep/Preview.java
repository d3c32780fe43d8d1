package ingestgc.sweep;

import static java.util.stream.Collectors.toSet;

import ingestgc.db.Database;
import ingestgc.db.Mode;
import ingestgc.rule.Eligibility;
import ingestgc.time.Deadline;
import ingestgc.webhook.Outbox;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.Supplier;

/** A dry run: the scan without the collector. */
public final class Preview implements Scan.Pages {
    /** What one namespace would lose, by status, and the deliveries that would follow. */
    public record Namespace(String id, String organization, Map<String, Long> statuses, int endpoints) {
        public long jobs() {
            return statuses.values().stream().mapToLong(Long::longValue).sum();
        }

        public long webhooks() {
            return jobs() * endpoints;
        }
    }

    private final Database db;
    private final Consumer<Candidates> each;
    private final Map<String, Namespace> namespaces = new TreeMap<>();
    private long eligible;

    /** The jobs are handed to {@code each} and not kept, so memory does not grow with them. */
    public Preview(Database db, Consumer<Candidates> each) {
        this.db = db;
        this.each = each;
    }

    /** Readies the scan, which the result runs. With {@code resume}, it starts where a real run would. */
    public Supplier<Stop> prepare(Eligibility rule, long maxJobs, boolean resume, Deadline deadline) {
        Scan scan = new Scan(db, rule, resume ? new Cursor(db, rule.selection()).read() : Scan.START);
        return () -> scan.circle(this, maxJobs, deadline);
    }

    @Override
    public boolean take(List<Candidates> page) {
        Collection<String> unseen = page.stream()
                .map(Candidates::namespace)
                .filter(id -> !namespaces.containsKey(id))
                .collect(toSet());
        Map<String, Integer> fanOut =
                unseen.isEmpty() ? Map.of() : db.transaction(Mode.BRIEF, tx -> Outbox.fanOut(tx, unseen));
        for (Candidates group : page) {
            namespaces
                    .computeIfAbsent(
                            group.namespace(),
                            id -> new Namespace(id, group.organization(), new TreeMap<>(), fanOut.getOrDefault(id, 0)))
                    .statuses()
                    .merge(group.status(), (long) group.jobs().size(), Long::sum);
            each.accept(group);
        }
        eligible += Candidates.count(page);
        return true;
    }

    @Override
    public long used() {
        return eligible;
    }

    public List<Namespace> namespaces() {
        return List.copyOf(namespaces.values());
    }

    public Tally.Counts counts() {
        return new Tally.Counts(
                eligible,
                0,
                0,
                0,
                namespaces.values().stream().mapToLong(Namespace::webhooks).sum());
    }
}
