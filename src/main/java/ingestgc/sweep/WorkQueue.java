package ingestgc.sweep;

import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.partitioningBy;

import ingestgc.db.DatabaseException;
import ingestgc.sweep.Batch.Owner;
import ingestgc.sweep.BatchOutcome.Committed;
import ingestgc.sweep.BatchOutcome.Failed;
import ingestgc.sweep.BatchOutcome.OwnersBusy;
import ingestgc.sweep.CandidatePage.Share;
import ingestgc.time.AdaptiveBatchSize;
import ingestgc.time.Durations;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.Objects;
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
    /** How long a batch should hold its jobs, and how long one that has queued should hold its counters. */
    private static final Duration JOB_LOCK_TARGET = Duration.ofMillis(500);

    private static final Duration COUNTER_LOCK_TARGET = Duration.ofMillis(25);

    /** A busy owner's jobs are simply tried again this often. After that, they queue for the owner. */
    private static final int PLAIN_RETRIES = 2;

    /** After so many tries in a row they are skipped, and so are all of that owner's for a while. */
    private static final int BUSY_TRIES = 10;

    private static final Duration SKIPPING = Duration.ofSeconds(30);

    /** The halves of a slow batch get little time, so that the slow job is found quickly. A lone job gets much more. */
    private static final Duration HALF_TIMEOUT = Duration.ofMillis(250);

    private static final Duration LONE_JOB_TIMEOUT = Duration.ofSeconds(10);

    /** A job that used up its time costs as much of a namespace's failure budget as this many that were rejected at once. */
    private static final int TIMEOUT_COST = 4;

    /** Is told what finally became of each job. Every worker's thread calls it. */
    public interface Listener {
        void committed(List<Candidate> asked, Committed result);

        /** Agentset kept their namespace or organization locked. */
        void skipped(List<Candidate> jobs);

        void failed(List<Candidate> jobs, DatabaseException error);

        /** An error ended the work while these were being tried. */
        default void unconfirmed(List<Candidate> jobs, Throwable error) {}
    }

    private final Function<Batch, BatchOutcome> runner;
    private final Listener listener;
    private final Set<String> failedBefore;
    private final int failureBudget;
    private final AdaptiveBatchSize size;
    private final AdaptiveBatchSize queuedSize;
    private final Map<String, Long> budgets = new ConcurrentHashMap<>();
    private final Map<Owner, Long> skippedAt = new ConcurrentHashMap<>();

    /**
     * Starts with batches of the largest size.
     *
     * @param failedBefore the ids of jobs that failed in earlier runs
     * @param failureBudget how many jobs of a namespace may fail alone, at first and for each batch that it commits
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
        this.size = new AdaptiveBatchSize(1, largest, largest, JOB_LOCK_TARGET);
        this.queuedSize = new AdaptiveBatchSize(1, Math.max(1, largest / 10), largest, COUNTER_LOCK_TARGET);
    }

    /** Returns when the page has nothing more for this thread. An exception stops the other threads too. */
    public void work(CandidatePage page) {
        for (Optional<Share> share = page.take(size.size()); share.isPresent(); share = page.take(size.size())) {
            Deque<Batch> queue = new ArrayDeque<>(List.of(Batch.of(share.get().jobs)));
            boolean finished = false;
            try {
                while (!queue.isEmpty()) {
                    new ArrayDeque<>(step(queue.pop())).descendingIterator().forEachRemaining(queue::push);
                }
                finished = true;
            } finally {
                page.giveBack(share.get(), finished);
            }
        }
    }

    /** Returns the batches that take its place, in order. */
    private List<Batch> step(Batch batch) {
        List<Candidate> jobs = batch.jobs();
        if (jobs.isEmpty()) {
            return List.of();
        } else if (!skippedAt.isEmpty() && jobs.stream().anyMatch(this::isSkipped)) {
            Map<Boolean, List<Candidate>> skipped = jobs.stream().collect(partitioningBy(this::isSkipped));
            listener.skipped(skipped.getOrDefault(true, List.of()));
            return List.of(batch.with(skipped.getOrDefault(false, List.of())));
        }
        int fitting = batch.ownerToAwait().isPresent() ? queuedSize.size() : jobs.size();
        if (jobs.size() > fitting) {
            return List.of(
                    batch.with(jobs.subList(0, fitting)),
                    new Batch(
                            jobs.subList(fitting, jobs.size()), batch.timeout(), batch.ownerToAwait(), PLAIN_RETRIES));
        }
        BatchOutcome outcome;
        try {
            outcome = runner.apply(batch);
        } catch (RuntimeException | Error e) {
            listener.unconfirmed(jobs, e);
            throw e;
        }
        if (outcome instanceof Committed committed) {
            return committed(batch, committed);
        }
        return outcome instanceof OwnersBusy busy ? ownersBusy(batch, busy.owners()) : failed(batch, (Failed) outcome);
    }

    /** Count it, and size the next batch by its time. */
    private List<Batch> committed(Batch batch, Committed result) {
        sizeOf(batch).took(batch.jobs().size(), result.took());
        result.jobs().keySet().forEach(namespace -> changeBudget(namespace, failureBudget));
        listener.committed(batch.jobs(), result);
        return List.of();
    }

    /** Go on with the other jobs. Then try each busy owner's again: as before, then queueing for it, and in the end not at all. */
    private List<Batch> ownersBusy(Batch batch, Set<Owner> owners) {
        Map<Optional<Owner>, List<Candidate>> byOwner = batch.jobs().stream()
                .collect(groupingBy(job -> Stream.of(job.organizationOwner(), job.namespaceOwner())
                        .filter(owners::contains)
                        .findFirst()));
        int times = batch.timesBusy() + 1;
        List<Batch> next = new ArrayList<>(List.of(batch.with(byOwner.getOrDefault(Optional.empty(), List.of()))));
        for (Owner owner : owners) {
            if (times >= BUSY_TRIES) {
                skippedAt.put(owner, System.nanoTime());
            }
            next.add(new Batch(
                    byOwner.getOrDefault(Optional.of(owner), List.of()),
                    batch.timeout(),
                    Optional.of(owner).filter(queue -> times > PLAIN_RETRIES),
                    times));
        }
        return next;
    }

    /** Bisect it until the bad job is alone, unless its namespace has used up its failure budget. A slow job gets one longer try. */
    private List<Batch> failed(Batch batch, Failed failure) {
        if (failure.timedOut()) {
            sizeOf(batch).timedOut(batch.jobs().size());
        }
        String namespace = batch.jobs().get(0).namespace();
        boolean allowed = changeBudget(namespace, 0) > 0;
        List<List<Candidate>> halves = halves(batch, allowed);
        if (!halves.isEmpty()) {
            Duration timeout = failure.timedOut() ? HALF_TIMEOUT : batch.timeout();
            return halves.stream()
                    .map(half -> new Batch(half, timeout, batch.ownerToAwait(), batch.timesBusy()))
                    .toList();
        } else if (failure.timedOut()
                && allowed
                && (batch.ownerToAwait().isPresent() || !batch.timeout().equals(LONE_JOB_TIMEOUT))) {
            return List.of(new Batch(batch.jobs(), LONE_JOB_TIMEOUT, Optional.empty(), batch.timesBusy()));
        }
        changeBudget(namespace, failure.timedOut() ? -TIMEOUT_COST : -1);
        listener.failed(batch.jobs(), failure.error());
        return List.of();
    }

    /**
     * Bisects a batch: by namespace, or else into the jobs that failed before and the others, or else at random, so
     * that a row of bad neighbours does not use up the failure budget. Returns no halves if it may not be split.
     */
    private List<List<Candidate>> halves(Batch batch, boolean allowed) {
        List<String> namespaces =
                batch.oneOfEachNamespace().stream().map(Candidate::namespace).toList();
        List<Candidate> shuffled = new ArrayList<>(batch.jobs());
        Collections.shuffle(shuffled);
        Set<Candidate> randomHalf = Set.copyOf(shuffled.subList(0, allowed ? shuffled.size() / 2 : 0));
        return Stream.<Predicate<Candidate>>of(
                        job -> namespaces.indexOf(job.namespace()) < namespaces.size() / 2,
                        job -> !failedBefore.contains(job.id()),
                        randomHalf::contains)
                .map(first -> List.of(
                        batch.jobs().stream().filter(first).toList(),
                        batch.jobs().stream().filter(first.negate()).toList()))
                .filter(halves -> halves.stream().noneMatch(List::isEmpty))
                .findFirst()
                .orElse(List.of());
    }

    /** Returns the namespace's new failure budget. Only namespaces that have had a failure are remembered. */
    private long changeBudget(String namespace, int change) {
        if (change <= 0) {
            budgets.putIfAbsent(namespace, (long) failureBudget);
        }
        return Objects.requireNonNullElse(budgets.computeIfPresent(namespace, (same, left) -> left + change), 0L);
    }

    private AdaptiveBatchSize sizeOf(Batch batch) {
        return batch.ownerToAwait().isPresent() ? queuedSize : size;
    }

    private boolean isSkipped(Candidate job) {
        return Stream.of(job.namespaceOwner(), job.organizationOwner())
                .map(skippedAt::get)
                .anyMatch(at -> at != null && Durations.since(at).compareTo(SKIPPING) < 0);
    }
}
