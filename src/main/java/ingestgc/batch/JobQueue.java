package ingestgc.batch;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;

/** Jobs in the order in which batches take them. */
final class JobQueue {
    /** The counters of a batch are locked together, for a time that grows with their number. */
    private static final int MAX_NAMESPACES = 100;

    /** The error with which the server rejected these jobs' batch in this run, if it did. */
    final Optional<String> rejection;

    private final Deque<Candidate> jobs;
    private int nextBatchLimit = Integer.MAX_VALUE;

    JobQueue(List<Candidate> jobs, Optional<String> rejection) {
        this.jobs = new ArrayDeque<>(jobs);
        this.rejection = rejection;
    }

    boolean isEmpty() {
        return jobs.isEmpty();
    }

    int size() {
        return jobs.size();
    }

    Candidate first() {
        return jobs.element();
    }

    void addAll(List<Candidate> more) {
        jobs.addAll(more);
    }

    /** Takes jobs from the head while they pass the test. */
    List<Candidate> takeWhile(Predicate<Candidate> test) {
        List<Candidate> taken = new ArrayList<>();
        while (!jobs.isEmpty() && test.test(jobs.element())) {
            taken.add(jobs.remove());
        }
        return taken;
    }

    /** The same, but no more than one batch may have. */
    List<Candidate> takeBatch(int maxJobs, Predicate<Candidate> test) {
        int limit = Math.min(maxJobs, nextBatchLimit);
        nextBatchLimit = Integer.MAX_VALUE;
        List<Candidate> taken = new ArrayList<>();
        Set<String> namespaces = new HashSet<>();
        while (taken.size() < limit && !jobs.isEmpty() && test.test(jobs.element())) {
            if (namespaces.add(jobs.element().namespace()) && namespaces.size() > MAX_NAMESPACES) {
                break;
            }
            taken.add(jobs.remove());
        }
        return taken;
    }

    /** Returns jobs to the head. */
    void putBack(List<Candidate> taken) {
        for (int i = taken.size() - 1; i >= 0; i--) {
            jobs.addFirst(taken.get(i));
        }
    }

    /**
     * The same for jobs that the server has accepted once. They get a batch of their own, so that no other undoes them
     * again.
     */
    void putBackAsOneBatch(List<Candidate> taken) {
        putBack(taken);
        nextBatchLimit = taken.isEmpty() ? Integer.MAX_VALUE : taken.size();
    }
}
