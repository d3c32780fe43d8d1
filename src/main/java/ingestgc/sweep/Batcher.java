package ingestgc.sweep;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.function.Consumer;

/**
 * Cuts one page of candidates into batches, which the workers take one at a time. No two batches in progress share an
 * organization, so we never compete with ourselves for a counter.
 *
 * <p>The organization with the earliest job in the page goes next, and within it the namespace with the earliest. So a
 * batch has few namespaces, and a run that is cut short has finished the start of the page, and can move the cursor.
 */
public final class Batcher {
    /** The counters of a batch are locked together, for a time that grows with their number. */
    private static final int MAX_NAMESPACES = 100;

    /** One organization's remaining jobs, as their indexes in the page, by namespace. */
    private record Organization(Queue<Deque<Integer>> namespaces) {
        int earliest() {
            return namespaces.element().element();
        }
    }

    /** The jobs of one batch, the organizations that no other worker gets meanwhile, and the index of its earliest job. */
    private record Taken(List<Candidate> jobs, List<Organization> organizations, int earliest) {}

    private final List<Candidate> page;
    private final Queue<Organization> waiting = new PriorityQueue<>(Comparator.comparingInt(Organization::earliest));
    private int firstUnfinished;

    public Batcher(List<Candidate> page) {
        this.page = page;
        this.firstUnfinished = page.size();
        Map<String, Deque<Integer>> namespaces = new HashMap<>();
        for (int index = 0; index < page.size(); index++) {
            namespaces
                    .computeIfAbsent(page.get(index).namespace(), id -> new ArrayDeque<>(1))
                    .add(index);
        }
        Map<String, Organization> organizations = new HashMap<>();
        for (Deque<Integer> indexes : namespaces.values()) {
            organizations
                    .computeIfAbsent(
                            page.get(indexes.element()).organization(),
                            id -> new Organization(new PriorityQueue<>(1, Comparator.comparing(Deque::element))))
                    .namespaces()
                    .add(indexes);
        }
        waiting.addAll(organizations.values());
    }

    /**
     * Hands the next batch to the work. Returns false if there is none for this worker. Once the work has thrown an
     * exception, no worker gets another batch.
     */
    boolean withNext(int size, Consumer<List<Candidate>> work) {
        Taken batch = take(size);
        boolean finished = false;
        try {
            work.accept(batch.jobs());
            finished = true;
        } finally {
            giveBack(batch, finished);
        }
        return !batch.jobs().isEmpty();
    }

    private synchronized Taken take(int size) {
        Taken batch = new Taken(new ArrayList<>(), new ArrayList<>(), earliestWaiting());
        int namespaces = 0;
        boolean noWorkerHasFailed = firstUnfinished == page.size();
        boolean hasRoom = noWorkerHasFailed;
        while (hasRoom && !waiting.isEmpty()) {
            Organization organization = waiting.remove();
            batch.organizations().add(organization);
            while (hasRoom && !organization.namespaces().isEmpty()) {
                Deque<Integer> indexes = organization.namespaces().remove();
                while (!indexes.isEmpty() && batch.jobs().size() < size) {
                    batch.jobs().add(page.get(indexes.remove()));
                }
                if (!indexes.isEmpty()) {
                    organization.namespaces().add(indexes);
                }
                namespaces++;
                hasRoom = batch.jobs().size() < size && namespaces < MAX_NAMESPACES;
            }
        }
        return batch;
    }

    private synchronized void giveBack(Taken batch, boolean finished) {
        batch.organizations().stream()
                .filter(one -> !one.namespaces().isEmpty())
                .forEach(waiting::add);
        if (!finished) {
            firstUnfinished = Math.min(firstUnfinished, batch.earliest());
        }
    }

    /** The id of the last job up to which all are dealt with, if there is one. */
    synchronized Optional<String> finishedUpTo() {
        int finished = Math.min(firstUnfinished, earliestWaiting());
        return finished == 0
                ? Optional.empty()
                : Optional.of(page.get(finished - 1).id());
    }

    private int earliestWaiting() {
        return waiting.isEmpty() ? page.size() : waiting.element().earliest();
    }
}
