package ingestgc.batch;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;

/** A queue of jobs from which batches are taken. */
final class JobQueue {
    /**
     * The maximum number of namespaces in one batch. A batch keeps the rows of all its namespaces locked while it
     * updates their job counters, so more namespaces mean longer locks.
     */
    private static final int MAX_NAMESPACES = 100;

    /**
     * The error with which PostgreSQL rejected these jobs' batch. It is empty if the batch was not rejected in this
     * run.
     */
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

    /** Removes and returns jobs from the head of the queue, up to the first job that does not satisfy {@code test}. */
    List<Candidate> takeWhile(Predicate<Candidate> test) {
        List<Candidate> taken = new ArrayList<>();
        while (!jobs.isEmpty() && test.test(jobs.element())) {
            taken.add(jobs.remove());
        }
        return taken;
    }

    /**
     * Removes and returns the jobs for one batch from the head of the queue. Stops at the first job that does not
     * satisfy {@code test}, or when the batch reaches {@code maxJobs} jobs, {@link #MAX_NAMESPACES} namespaces or the
     * limit set by {@link #putBackAsOneBatch}.
     */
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

    /** Puts jobs back at the head of the queue, preserving their order. */
    void putBack(List<Candidate> taken) {
        for (int i = taken.size() - 1; i >= 0; i--) {
            jobs.addFirst(taken.get(i));
        }
    }

    /**
     * Puts {@code taken} back at the head of the queue, and limits the next batch to those jobs. When one job fails,
     * the whole batch is rolled back, including the good jobs before it. This method lets the good jobs be retried
     * alone, so that another bad job cannot roll them back again.
     */
    void putBackAsOneBatch(List<Candidate> taken) {
        putBack(taken);
        nextBatchLimit = taken.isEmpty() ? Integer.MAX_VALUE : taken.size();
    }
}
