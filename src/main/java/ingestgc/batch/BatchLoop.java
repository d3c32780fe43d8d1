package ingestgc.batch;

import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.toList;

import ingestgc.batch.Batch.Owner;
import ingestgc.batch.BatchOutcome.Busy;
import ingestgc.batch.BatchOutcome.Committed;
import ingestgc.batch.BatchOutcome.Failed;
import ingestgc.batch.BatchOutcome.Stopped;
import ingestgc.batch.Tenant.Part;
import ingestgc.time.AdaptiveBatchSize;
import ingestgc.time.Deadline;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.Deque;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Predicate;

/**
 * Takes jobs through their transactions, one batch after another. The first pass neither waits nor splits: it sets aside
 * the jobs of a namespace that is busy or fails, and goes on with the others. The second pass takes those, one organization
 * after another in turn. It queues for a row that stays busy, and halves a batch that fails until the bad job is alone.
 */
public final class BatchLoop {
    /** How long a batch should keep its jobs locked. */
    private static final Duration JOB_LOCK_TARGET = Duration.ofMillis(500);

    /** The counters of a batch are locked together, for a time that grows with their number. */
    private static final int MAX_NAMESPACES = 100;

    /** A batch that queues for an owner keeps that row locked while it works, so it has at most this many jobs. */
    private static final int QUEUING_SIZE = 50;

    /** A second pass ends when it has spent this long on batches that did not commit. The next run finds the rest. */
    private static final Duration MAX_TIME_WASTED = Duration.ofSeconds(30);

    /** Receives each job's final outcome. */
    public interface Listener {
        void committed(List<Candidate> asked, Committed result);

        void skipped(List<Candidate> jobs, String why);

        /** The server would not take this job even in a batch of its own. */
        void failedAlone(Candidate job, String error);

        /** Their batch was rejected, and there was no time to find out for which of them. */
        void failedTogether(List<Candidate> jobs, String error);
    }

    private final Function<Batch, BatchOutcome> runner;
    private final Listener listener;
    private final AdaptiveBatchSize size;

    /** By organization, in the order of their turns. */
    private final Map<String, Tenant> setAside = new LinkedHashMap<>();

    private final Set<String> troubledNamespaces = new HashSet<>();
    private final Set<Owner> givenUpOn = new HashSet<>();
    private Optional<StopReason> stop = Optional.empty();

    public BatchLoop(Function<Batch, BatchOutcome> runner, Listener listener, int largestBatch) {
        this.runner = runner;
        this.listener = listener;
        this.size = new AdaptiveBatchSize(1, largestBatch, largestBatch, JOB_LOCK_TARGET);
    }

    /** Why it takes no more batches, once it does not. */
    public Optional<StopReason> stop() {
        return stop;
    }

    public int jobsSetAside() {
        return setAside.values().stream()
                .flatMap(tenant -> tenant.parts.stream())
                .mapToInt(part -> part.jobs().size())
                .sum();
    }

    /** Returns the jobs that it did not come to, because it was stopped. */
    public Collection<Candidate> firstPass(List<Candidate> page) {
        // Each organization's jobs go together, and each namespace's, so that a batch locks few counters.
        Deque<Candidate> queue = new ArrayDeque<>();
        byOrganization(page)
                .forEach((organization, jobs) -> Batch.byNamespace(jobs).forEach(queue::addAll));
        Predicate<Candidate> troubled =
                job -> job.belongsToAny(givenUpOn) || troubledNamespaces.contains(job.namespace());
        while (!queue.isEmpty() && stop.isEmpty()) {
            Candidate next = queue.element();
            if (troubled.test(next)) {
                List<Candidate> jobs =
                        take(queue, Integer.MAX_VALUE, job -> job.namespace().equals(next.namespace()));
                setAside(next.organization(), jobs, Optional.empty());
            } else {
                List<Candidate> jobs = take(queue, size.size(), troubled.negate());
                attempt(new Batch(jobs, Optional.empty()), queue);
            }
        }
        return queue;
    }

    /** Sets jobs aside that failed in an earlier run. They are tried after all others of their organization. */
    public void setAsideLast(List<Candidate> jobs, String error) {
        byOrganization(jobs)
                .forEach((organization, own) -> tenant(organization).parts.addLast(new Part(own, Optional.of(error))));
    }

    /** Afterwards nothing is set aside: what it had no time for counts as skipped or failed. */
    public void secondPass(Deadline deadline) {
        Duration wasted = Duration.ZERO;
        while (!setAside.isEmpty() && stop.isEmpty() && !deadline.isOver() && wasted.compareTo(MAX_TIME_WASTED) < 0) {
            String organization = setAside.keySet().iterator().next();
            Tenant tenant = Objects.requireNonNull(setAside.remove(organization));
            if (tenant.hasJobs()) {
                setAside.put(organization, tenant);
                Duration before = deadline.remaining();
                if (!takeTurn(tenant)) {
                    wasted = wasted.plus(before.minus(deadline.remaining()));
                }
            }
        }
        abandon();
    }

    /** Reports what is still set aside. */
    public void abandon() {
        for (Tenant tenant : setAside.values()) {
            for (Part part : tenant.hasJobs() ? tenant.parts : List.<Part>of()) {
                List<Candidate> jobs = List.copyOf(part.jobs());
                part.rejection()
                        .ifPresentOrElse(
                                error -> listener.failedTogether(jobs, error),
                                () -> listener.skipped(jobs, "they were set aside, and their turn did not come"));
            }
        }
        setAside.clear();
        troubledNamespaces.clear();
    }

    /** Returns whether its batch committed. */
    private boolean takeTurn(Tenant tenant) {
        Deque<Candidate> queue = tenant.parts.element().jobs();
        List<Candidate> locked = take(queue, Integer.MAX_VALUE, job -> job.belongsToAny(givenUpOn));
        if (!locked.isEmpty()) {
            listener.skipped(locked, "Agentset keeps the namespace or its organization locked");
            return true;
        }
        int most = tenant.awaited().isPresent() ? Math.min(QUEUING_SIZE, size.size()) : size.size();
        List<Candidate> jobs = take(queue, most, job -> !job.belongsToAny(givenUpOn));
        Optional<Owner> awaited =
                tenant.awaited().filter(owner -> jobs.stream().anyMatch(job -> job.belongsToAny(Set.of(owner))));
        boolean committed = attempt(new Batch(jobs, awaited), queue);
        if (committed) {
            tenant.committed();
        }
        return committed;
    }

    /** Runs one batch, and returns whether it committed. If not, the jobs that were not to blame go back to their queue. */
    private boolean attempt(Batch batch, Deque<Candidate> queue) {
        BatchOutcome outcome = runner.apply(batch);
        List<Candidate> others = new ArrayList<>(batch.jobs());
        if (outcome instanceof Committed committed) {
            if (batch.awaited().isEmpty()) {
                size.took(batch.jobs().size(), committed.took());
            }
            listener.committed(batch.jobs(), committed);
            return true;
        } else if (outcome instanceof Busy busy) {
            busy(busy.owners(), others);
        } else if (outcome instanceof Failed failed) {
            failed(batch, failed, others);
        } else if (outcome instanceof Stopped stopped) {
            stop = Optional.of(stopped.reason());
        }
        Collections.reverse(others);
        others.forEach(queue::addFirst);
        return false;
    }

    /** Sets the busy owners' jobs aside. */
    private void busy(Set<Owner> owners, List<Candidate> jobs) {
        byOrganization(remove(jobs, job -> job.belongsToAny(owners))).forEach((organization, own) -> {
            Owner owner = owners.stream()
                    .filter(one -> own.get(0).belongsToAny(Set.of(one)))
                    .findFirst()
                    .orElseThrow();
            setAside(organization, own, Optional.empty());
            if (tenant(organization).foundBusy(owner)) {
                givenUpOn.add(owner);
            }
        });
    }

    /** Sets the suspected jobs aside in two halves, unless the batch had only one. */
    private void failed(Batch batch, Failed failed, List<Candidate> jobs) {
        List<Candidate> suspects = remove(
                jobs, job -> failed.namespace().map(job.namespace()::equals).orElse(true));
        if (failed.timedOut()) {
            size.timedOut(batch.jobs().size());
        }
        if (batch.jobs().size() > 1) {
            Optional<String> rejection = Optional.of(failed.error()).filter(error -> !failed.timedOut());
            byOrganization(suspects).forEach((organization, own) -> {
                setAside(organization, own.subList(own.size() / 2, own.size()), rejection);
                setAside(organization, own.subList(0, own.size() / 2), rejection);
            });
        } else if (failed.timedOut() && batch.awaited().isPresent()) {
            // Most of its short time may have gone into the wait.
            busy(Set.of(batch.awaited().get()), suspects);
        } else {
            troubledNamespaces.add(suspects.get(0).namespace());
            listener.failedAlone(suspects.get(0), failed.error());
        }
    }

    private void setAside(String organization, List<Candidate> jobs, Optional<String> rejection) {
        jobs.forEach(job -> troubledNamespaces.add(job.namespace()));
        tenant(organization).parts.addFirst(new Part(jobs, rejection));
    }

    private Tenant tenant(String organization) {
        return setAside.computeIfAbsent(organization, first -> new Tenant());
    }

    /** Takes jobs from the head of the queue while they pass the test, as many as one batch may have. */
    private static List<Candidate> take(Deque<Candidate> queue, int most, Predicate<Candidate> test) {
        List<Candidate> jobs = new ArrayList<>();
        Set<String> namespaces = new HashSet<>();
        while (jobs.size() < most && !queue.isEmpty() && test.test(queue.element())) {
            if (namespaces.add(queue.element().namespace()) && namespaces.size() > MAX_NAMESPACES) {
                break;
            }
            jobs.add(queue.remove());
        }
        return jobs;
    }

    private static List<Candidate> remove(List<Candidate> jobs, Predicate<Candidate> test) {
        List<Candidate> removed = jobs.stream().filter(test).toList();
        jobs.removeIf(test);
        return removed;
    }

    private static Map<String, List<Candidate>> byOrganization(List<Candidate> jobs) {
        return jobs.stream().collect(groupingBy(Candidate::organization, LinkedHashMap::new, toList()));
    }
}
