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
 * The retry state of one organization whose jobs were postponed because a row was locked or a batch failed. It holds
 * those jobs until {@link BatchLoop#secondPass} retries them. It also decides the size of the organization's next
 * batch, and whether that batch waits for a row lock.
 *
 * <p>{@link BatchLoop} gives up on a locked organization only after several consecutive batches have waited for a lock
 * and committed nothing. If a single namespace was the cause, the loop gives up on that namespace only.
 */
final class TenantRetryState {
    /**
     * The number of consecutive batches that must find an organization's or namespace's row locked before the
     * organization's next batch waits for the lock. Until then, a batch that finds the row locked is rolled back at
     * once.
     */
    static final int TRIES_BEFORE_WAITING = 3;

    static final int MAX_FAILED_LOCK_WAITS = 6;

    /**
     * The maximum number of jobs in a batch that waits for the lock on a namespace's or organization's row. Such a
     * batch must be small, because it keeps that row locked while it works, and Agentset cannot update the row
     * meanwhile.
     */
    static final int MAX_JOBS_AFTER_WAIT = 50;

    /**
     * The total time that a run may spend on failed retries of one organization's jobs. Once this time is used up, the
     * organization's remaining jobs that are suspected of causing a failure are left for the next run.
     */
    static final Duration FAILURE_TIME_BUDGET = Duration.ofSeconds(30);

    private enum State {
        /**
         * The normal state, in which a batch never waits for a row lock. The batch locks the rows of its namespaces and
         * organizations at the end, to update their job counters, and is rolled back if one of those rows is already
         * locked.
         */
        TRYING,
        /**
         * The state in which the next batch waits for the lock on a row that the previous batch found locked. If other
         * transactions are always waiting to lock a row, an attempt that does not wait can never succeed.
         */
        WAITING_FOR_LOCK,
        /**
         * The state after a batch that waited for a row lock. The next batch does not wait, in order to test whether
         * waiting is still necessary. That batch is small, because it may be rolled back.
         */
        PROBING
    }

    /**
     * The organization's postponed jobs that are not suspected of causing a batch to fail. They are retried before the
     * suspected jobs in {@link #suspects}.
     */
    final JobQueue deferred = new JobQueue(List.of(), Optional.empty());

    /**
     * The jobs that may have caused a batch to fail, in this run or an earlier one, and other jobs of their namespaces.
     * They are divided into groups that are retried separately, starting with the first.
     */
    private final Deque<JobQueue> suspects = new ArrayDeque<>();

    /**
     * For each namespace or organization, the number of batches that waited for a row lock and then did not commit
     * because of that namespace or organization. All counts are reset when one of this organization's batches commits.
     */
    private final Map<Owner, Integer> failedLockWaits = new HashMap<>();

    private State state = State.TRYING;
    private Optional<Owner> busyOwner = Optional.empty();
    private int timesBusy;
    private Duration timeInFailures = Duration.ZERO;

    /**
     * The maximum number of jobs in this organization's next batch, if that batch does not wait for a row lock. The
     * limit drops to one after a batch has waited for a lock or a single-job batch has failed. It then doubles with
     * each commit.
     */
    private long sizeLimit = Integer.MAX_VALUE;

    /**
     * Returns the queue from which to take the organization's next batch, or empty if no jobs are left to try. Jobs
     * that are suspected of causing a failure are no longer tried once failed retries have used up the
     * {@link #FAILURE_TIME_BUDGET}.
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

    /**
     * Records that {@code batch} was rolled back because the row of {@code owner}, a namespace or organization, was
     * locked.
     *
     * @return the namespace or organization whose jobs should now be skipped because too many waits for a lock have
     *     failed, or empty if there is none
     */
    Optional<Owner> foundBusy(Batch batch, Owner owner) {
        busyOwner = Optional.of(owner);
        timesBusy++;
        if (state == State.PROBING || timesBusy >= TRIES_BEFORE_WAITING) {
            state = State.WAITING_FOR_LOCK;
        }
        // If the locked row or the awaited row is a namespace, count the failed wait against that namespace. It may be
        // the only problem, and the organization's other namespaces must still be tried.
        return batch.awaitedOwner()
                .flatMap(awaited -> recordFailedLockWait(owner.kind() == IdKind.NAMESPACE ? owner : awaited));
    }

    /**
     * Records that {@code batch} was rejected by the server or timed out. If the batch waited for a row lock, a timeout
     * counts as a failed wait for that lock.
     *
     * @return the namespace or organization whose jobs should now be skipped because too many waits for a lock have
     *     failed, or empty if there is none
     */
    Optional<Owner> failed(Batch batch, boolean timedOut) {
        if (batch.awaitedOwner().isPresent()) {
            probeNext();
        }
        return batch.awaitedOwner().filter(awaited -> timedOut).flatMap(this::recordFailedLockWait);
    }

    /**
     * Records that a job failed in a batch of its own, and resets the batch size to one. The jobs next to a failing job
     * often fail too, and each of them must then be tried alone.
     */
    void failedAlone() {
        sizeLimit = 1;
    }

    void spentOnFailure(Duration time) {
        timeInFailures = timeInFailures.plus(time);
    }

    /**
     * Splits the jobs of a failed batch into two halves to be retried separately. The halves are tried before any other
     * jobs that are suspected of causing a failure, so that repeated splitting soon isolates the job at fault.
     */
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
