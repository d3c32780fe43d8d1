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

/**
 * The candidates of one page of the scan, which workers take a batch at a time. No two batches in progress share an
 * organization, so we never compete with ourselves for a counter.
 *
 * <p>The organization with the earliest job goes next, and within it the namespace with the earliest. So a batch has few
 * namespaces, and a run that is cut short has finished the start of the page, and can move the cursor.
 */
public final class CandidatePage {
    /** The counters of a batch are locked together, for a time that grows with their number. */
    private static final int NAMESPACES = 100;

    /** One organization's remaining jobs, as their places in the page, by namespace. */
    private record Organization(Queue<Deque<Integer>> namespaces) {
        int earliest() {
            return namespaces.element().element();
        }
    }

    /** The jobs of one batch. No other worker gets jobs of its organizations until it is given back. */
    static final class Share {
        final List<Candidate> jobs = new ArrayList<>();
        private final List<Organization> organizations = new ArrayList<>();
        private int earliest;
    }

    private final List<Candidate> jobs;
    private final Queue<Organization> waiting = new PriorityQueue<>(Comparator.comparingInt(Organization::earliest));
    private int firstUnfinished;

    public CandidatePage(List<Candidate> jobs) {
        this.jobs = jobs;
        this.firstUnfinished = jobs.size();
        Map<String, Deque<Integer>> namespaces = new HashMap<>();
        for (int place = 0; place < jobs.size(); place++) {
            namespaces
                    .computeIfAbsent(jobs.get(place).namespace(), id -> new ArrayDeque<>(1))
                    .add(place);
        }
        Map<String, Organization> organizations = new HashMap<>();
        for (Deque<Integer> places : namespaces.values()) {
            organizations
                    .computeIfAbsent(
                            jobs.get(places.element()).organization(),
                            id -> new Organization(new PriorityQueue<>(1, Comparator.comparing(Deque::element))))
                    .namespaces()
                    .add(places);
        }
        waiting.addAll(organizations.values());
    }

    /** Takes the next jobs. Returns empty when none is left, or after any worker has failed to finish its share. */
    synchronized Optional<Share> take(int size) {
        if (waiting.isEmpty() || firstUnfinished < jobs.size()) {
            return Optional.empty();
        }
        Share share = new Share();
        share.earliest = waiting.element().earliest();
        int namespaces = 0;
        while (!waiting.isEmpty() && share.jobs.size() < size && namespaces < NAMESPACES) {
            Organization organization = waiting.remove();
            share.organizations.add(organization);
            for (;
                    !organization.namespaces().isEmpty() && share.jobs.size() < size && namespaces < NAMESPACES;
                    namespaces++) {
                Deque<Integer> places = organization.namespaces().remove();
                while (!places.isEmpty() && share.jobs.size() < size) {
                    share.jobs.add(jobs.get(places.remove()));
                }
                if (!places.isEmpty()) {
                    organization.namespaces().add(places);
                }
            }
        }
        return Optional.of(share);
    }

    synchronized void giveBack(Share share, boolean finished) {
        share.organizations.stream().filter(one -> !one.namespaces().isEmpty()).forEach(waiting::add);
        if (!finished) {
            firstUnfinished = Math.min(firstUnfinished, share.earliest);
        }
    }

    /** The last job up to which all are dealt with, if there is one. */
    synchronized Optional<Candidate> finishedUpTo() {
        int finished = waiting.isEmpty()
                ? firstUnfinished
                : Math.min(firstUnfinished, waiting.element().earliest());
        return finished == 0 ? Optional.empty() : Optional.of(jobs.get(finished - 1));
    }
}
