package ingestgc.sweep;

import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.partitioningBy;

import ingestgc.db.DatabaseException;
import ingestgc.sweep.Batch.Owner;
import ingestgc.sweep.BatchOutcome.Committed;
import ingestgc.sweep.BatchOutcome.Failed;
import ingestgc.sweep.BatchOutcome.OwnersBusy;
import ingestgc.time.AdaptiveBatchSize;
import ingestgc.time.Durations;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * Works through a page in batches. Each outcome of a batch has one rule, which may put parts of the batch back in the
 * queue. Several threads may work on one page.
 */
public final class WorkQueue {
    /** How long a batch should keep its jobs locked. */
    private static final Duration JOB_LOCK_TARGET = Duration.ofMillis(500);

    /** How long a batch that waited for its owner, and so locked the counters first, should keep those locked. */
    private static final Duration COUNTER_LOCK_TARGET = Duration.ofMillis(25);

    /** A busy owner's jobs are simply retried this many times. After that, their batches first wait for the owner's row. */
    private static final int RETRIES_WITHOUT_WAITING = 2;

    /** After this many tries in a row, all of that owner's jobs are skipped for {@link #SKIP_BUSY_OWNER_FOR}. */
    private static final int MAX_BUSY_TRIES = 10;

    private static final Duration SKIP_BUSY_OWNER_FOR = Duration.ofSeconds(30);

    /** The halves of a slow batch get little time, so that the slow job is found quickly. A lone job gets much more. */
    private static final Duration HALF_BATCH_TIMEOUT = Duration.ofMillis(250);

    private static final Duration LONE_JOB_TIMEOUT = Duration.ofSeconds(10);

    /** A job that timed out takes this much of its namespace's failure budget. A job that was rejected takes one. */
    private static final int TIMEOUT_COST = 4;

    /** Receives each job's final outcome. Every worker's thread calls it. */
    public interface Listener {
        void committed(List<Candidate> asked, Committed result);

        /** Agentset kept their namespace or organization locked. */
        void skipped(List<Candidate> jobs);

        void failed(List<Candidate> jobs, DatabaseException error);
    }

    private final Function<Batch, BatchOutcome> runner;
    private final Listener listener;
    private final Set<String> failedBefore;
    private final int failureBudget;
    private final AdaptiveBatchSize normalSize;
    private final AdaptiveBatchSize awaitingSize;

    /** What is left of the failure budget, for each namespace that has had a failure. */
    private final Map<String, Long> budgets = new ConcurrentHashMap<>();

    private final Map<Owner, Long> skippedSince = new ConcurrentHashMap<>();

    /**
     * Starts with batches of the largest size.
     *
     * @param failedBefore the ids of jobs that failed in earlier runs
     * @param failureBudget how many jobs of a namespace may be isolated by bisection, at first and again for each batch
     *     that it commits
     */
    public WorkQueue(
            Function<Batch, BatchOutcome> runner,
            Listener listener,
            int largest,
            Set<String> failedBefore,
            int failureBudget) {
        this.runner = runner;
        this.listener = listener;
        this.failedBefore = failedBefore;
        this.failureBudget = failureBudget;
        this.normalSize = new AdaptiveBatchSize(1, largest, largest, JOB_LOCK_TARGET);
        this.awaitingSize = new AdaptiveBatchSize(1, Math.max(1, largest / 10), largest, COUNTER_LOCK_TARGET);
    }

    /** Returns when the page has nothing more for this thread. An exception stops the other threads too. */
    public void work(Batcher page) {
        while (page.withNext(normalSize.size(), this::finish)) {}
    }

    /** Tries these jobs until each of them is committed, skipped or failed. */
    private void finish(List<Candidate> jobs) {
        List<Batch> queue = new ArrayList<>(List.of(Batch.of(jobs)));
        while (!queue.isEmpty()) {
            queue.addAll(0, attempt(queue.remove(0)));
        }
    }

    /** Returns the batches that take its place, in order. */
    private List<Batch> attempt(Batch batch) {
        List<Candidate> jobs = batch.jobs();
        int fitting = batch.ownerToAwait().isPresent() ? awaitingSize.size() : jobs.size();
        if (jobs.isEmpty()) {
            return List.of();
        } else if (!skippedSince.isEmpty() && jobs.stream().anyMatch(this::isSkipped)) {
            List<List<Candidate>> parts = partition(jobs, this::isSkipped);
            listener.skipped(parts.get(0));
            return List.of(batch.with(parts.get(1)));
        } else if (jobs.size() > fitting) {
            // Split off what fits. The rest gets its tries back, but still waits for the owner first.
            Batch rest = new Batch(
                    jobs.subList(fitting, jobs.size()), batch.timeout(), batch.ownerToAwait(), RETRIES_WITHOUT_WAITING);
            return List.of(batch.with(jobs.subList(0, fitting)), rest);
        }
        BatchOutcome outcome = runner.apply(batch);
        if (outcome instanceof Committed committed) {
            return committed(batch, committed);
        }
        return outcome instanceof OwnersBusy busy ? ownersBusy(batch, busy.owners()) : failed(batch, (Failed) outcome);
    }

    /** Count it, and size the next batch by its time. */
    private List<Batch> committed(Batch batch, Committed result) {
        sizeOf(batch).took(batch.jobs().size(), result.took());
        result.jobs()
                .keySet()
                .forEach(namespace -> budgets.computeIfPresent(namespace, (same, left) -> left + failureBudget));
        listener.committed(batch.jobs(), result);
        return List.of();
    }

    /**
     * Go on with the other owners' jobs. Then try each busy owner's again: at once, then after waiting for it, and in
     * the end not at all.
     */
    private List<Batch> ownersBusy(Batch batch, Set<Owner> owners) {
        Map<Optional<Owner>, List<Candidate>> byBusyOwner = batch.jobs().stream()
                .collect(groupingBy(job -> Stream.of(job.organizationOwner(), job.namespaceOwner())
                        .filter(owners::contains)
                        .findFirst()));
        int times = batch.timesBusy() + 1;
        List<Batch> next = new ArrayList<>(List.of(batch.with(byBusyOwner.getOrDefault(Optional.empty(), List.of()))));
        for (Owner owner : owners) {
            if (times >= MAX_BUSY_TRIES) {
                skippedSince.put(owner, System.nanoTime());
            }
            Optional<Owner> toAwait = times > RETRIES_WITHOUT_WAITING ? Optional.of(owner) : Optional.empty();
            next.add(new Batch(
                    byBusyOwner.getOrDefault(Optional.of(owner), List.of()), batch.timeout(), toAwait, times));
        }
        return next;
    }

    /**
     * Bisect it until the bad job is alone, unless its namespace has used up its failure budget. A slow job gets one
     * longer try.
     */
    private List<Batch> failed(Batch batch, Failed failure) {
        if (failure.timedOut()) {
            sizeOf(batch).timedOut(batch.jobs().size());
        }
        String namespace = batch.jobs().get(0).namespace();
        boolean hasBudget = budgets.computeIfAbsent(namespace, first -> (long) failureBudget) > 0;
        List<List<Candidate>> halves = bisect(batch, hasBudget);
        if (!halves.isEmpty()) {
            return halves.stream()
                    .map((failure.timedOut() ? batch.withTimeout(HALF_BATCH_TIMEOUT) : batch)::with)
                    .toList();
        }
        Batch longerTry = new Batch(batch.jobs(), LONE_JOB_TIMEOUT, Optional.empty(), batch.timesBusy());
        if (failure.timedOut() && hasBudget && !batch.equals(longerTry)) {
            return List.of(longerTry);
        }
        budgets.merge(namespace, failure.timedOut() ? -TIMEOUT_COST : -1L, Long::sum);
        listener.failed(batch.jobs(), failure.error());
        return List.of();
    }

    /**
     * Splits a batch in two: by namespace, or else into the jobs that failed before and the others, or else at random, so
     * that a row of bad neighbours does not use up the failure budget. Returns no halves if it may not be split.
     */
    private List<List<Candidate>> bisect(Batch batch, boolean hasBudget) {
        List<String> namespaces =
                batch.oneOfEachNamespace().stream().map(Candidate::namespace).toList();
        List<Candidate> shuffled = new ArrayList<>(batch.jobs());
        Collections.shuffle(shuffled);
        Set<Candidate> randomHalf = Set.copyOf(shuffled.subList(0, hasBudget ? shuffled.size() / 2 : 0));
        return Stream.<Predicate<Candidate>>of(
                        job -> namespaces.indexOf(job.namespace()) < namespaces.size() / 2,
                        job -> !failedBefore.contains(job.id()),
                        randomHalf::contains)
                .map(inFirstHalf -> partition(batch.jobs(), inFirstHalf))
                .filter(halves -> halves.stream().noneMatch(List::isEmpty))
                .findFirst()
                .orElse(List.of());
    }

    /** The jobs that pass the test, and those that do not. */
    private static List<List<Candidate>> partition(List<Candidate> jobs, Predicate<Candidate> test) {
        Map<Boolean, List<Candidate>> parts = jobs.stream().collect(partitioningBy(test));
        return List.of(parts.getOrDefault(true, List.of()), parts.getOrDefault(false, List.of()));
    }

    private AdaptiveBatchSize sizeOf(Batch batch) {
        return batch.ownerToAwait().isPresent() ? awaitingSize : normalSize;
    }

    private boolean isSkipped(Candidate job) {
        return Stream.of(job.namespaceOwner(), job.organizationOwner())
                .map(skippedSince::get)
                .anyMatch(since -> since != null && !Durations.hasPassed(SKIP_BUSY_OWNER_FOR, since));
    }
}
