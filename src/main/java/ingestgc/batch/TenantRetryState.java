package ingestgc.batch;

import ingestgc.batch.Batch.Owner;
import ingestgc.host.IdKind;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * One organization that is in trouble: its jobs that wait for the second pass, and how its next batch is made.
 *
 * <p>A tenant is given up on only after several batches in a row have queued for it and committed nothing. If that was
 * because of one namespace, only that namespace is given up on.
 */
final class TenantRetryState {
    /** After so many batches in a row have found one of its rows busy, the next queues for that row. */
    static final int TRIES_BEFORE_WAITING = 3;

    static final int MAX_FAILED_LOCK_WAITS = 6;

    /** A batch that has queued keeps the counters locked while it works, so it has at most this many jobs. */
    static final int MAX_JOBS_AFTER_WAIT = 50;

    /** Its failing jobs are left for the next run once so much time has gone into batches of theirs that failed. */
    static final Duration FAILURE_TIME_BUDGET = Duration.ofSeconds(30);

    private enum State {
        /** Its batches lock the counters last, and are rolled back if one is busy. */
        TRYING,
        /**
         * Its last batch found a row busy, so the next queues for it. A row that always has a waiter is never free
         * otherwise.
         */
        WAITING_FOR_LOCK,
        /**
         * Its last batch had to queue. The next finds out whether that is still needed, and is small since it may be
         * rolled back.
         */
        PROBING
    }

    /** The jobs against which nothing is known. They go first. */
    final JobQueue deferred = new JobQueue(List.of(), Optional.empty());

    /** The jobs of namespaces in which a batch failed, in groups that are tried apart. The first is tried next. */
    private final Deque<JobQueue> suspects = new ArrayDeque<>();

    /** For each of its rows, the batches since its last commit that queued in vain because of that row. */
    private final Map<Owner, Integer> failedLockWaits = new HashMap<>();

    private State state = State.TRYING;
    private Optional<Owner> busyOwner = Optional.empty();
    private int timesBusy;
    private Duration timeInFailures = Duration.ZERO;

    /**
     * The most jobs in a batch that does not queue. It starts again from one after bad news, and doubles with each
     * commit.
     */
    private long sizeLimit = Integer.MAX_VALUE;

    /**
     * The queue that its next batch comes from. It is empty if the tenant has no jobs left, or no time for its
     * suspects.
     */
    Optional<JobQueue> nextQueue() {
        while (!suspects.isEmpty() && suspects.element().isEmpty()) {
            suspects.remove();
        }
        if (!deferred.isEmpty()) {
            return Optional.of(deferred);
        }
        return Optional.ofNullable(suspects.peek()).filter(group -> timeInFailures.compareTo(FAILURE_TIME_BUDGET) < 0);
    }

    List<JobQueue> queues() {
        return Stream.concat(Stream.of(deferred), suspects.stream())
                .filter(queue -> !queue.isEmpty())
                .toList();
    }

    Batch nextBatch(JobQueue queue, int size, Predicate<Candidate> allowed) {
        Optional<Owner> awaited = busyOwner.filter(
                owner -> state == State.WAITING_FOR_LOCK && queue.first().belongsTo(owner));
        List<Candidate> jobs = awaited.isPresent()
                ? queue.takeBatch(Math.min(size, MAX_JOBS_AFTER_WAIT), allowed.and(job -> job.belongsTo(awaited.get())))
                : queue.takeBatch((int) Math.min(size, sizeLimit), allowed);
        return new Batch(jobs, awaited);
    }

    void committed(Batch batch) {
        failedLockWaits.clear();
        timesBusy = 0;
        if (batch.awaitedOwner().isPresent()) {
            probeNext();
        } else {
            state = State.TRYING;
            sizeLimit = Math.min(Integer.MAX_VALUE, 2 * sizeLimit);
        }
    }

    /** Returns the owner to give up on, if there is one now. */
    Optional<Owner> foundBusy(Batch batch, Owner owner) {
        busyOwner = Optional.of(owner);
        timesBusy++;
        if (state == State.PROBING || timesBusy >= TRIES_BEFORE_WAITING) {
            state = State.WAITING_FOR_LOCK;
        }
        // If a namespace took part, that may be all that is wrong, and its siblings must still get their turn.
        return batch.awaitedOwner()
                .flatMap(awaited -> recordFailedLockWait(owner.kind() == IdKind.NAMESPACE ? owner : awaited));
    }

    /** The same for a batch that the server rejected, or that took too long. */
    Optional<Owner> failed(Batch batch, boolean timedOut) {
        if (batch.awaitedOwner().isPresent()) {
            probeNext();
        }
        return batch.awaitedOwner().filter(awaited -> timedOut).flatMap(this::recordFailedLockWait);
    }

    /** Where one job fails, its neighbours often do, and each of those has to be tried alone. */
    void failedAlone() {
        sizeLimit = 1;
    }

    void spentOnFailure(Duration time) {
        timeInFailures = timeInFailures.plus(time);
    }

    /** The halves of a failed batch are tried before the other suspects, so that the search ends at a single job. */
    void split(List<Candidate> jobs, Optional<String> rejection) {
        suspects.addFirst(new JobQueue(jobs.subList(jobs.size() / 2, jobs.size()), rejection));
        suspects.addFirst(new JobQueue(jobs.subList(0, jobs.size() / 2), rejection));
    }

    void tryLast(List<Candidate> jobs, Optional<String> rejection) {
        if (!jobs.isEmpty()) {
            suspects.addLast(new JobQueue(jobs, rejection));
        }
    }

    private void probeNext() {
        state = State.PROBING;
        sizeLimit = 1;
    }

    private Optional<Owner> recordFailedLockWait(Owner owner) {
        if (failedLockWaits.merge(owner, 1, Integer::sum) < MAX_FAILED_LOCK_WAITS) {
            return Optional.empty();
        }
        state = State.TRYING;
        timesBusy = 0;
        return Optional.of(owner);
    }
}
