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
 * Stores one organization's postponed jobs, and decides how to retry them. Jobs are postponed when their batch fails,
 * or when the row of their namespace or organization is locked. {@link BatchLoop#secondPass} runs the retries. This
 * class chooses the size of each batch, and whether the batch waits for a lock.
 *
 * <p>A row may stay locked. If several consecutive batches wait for a lock and commit nothing, the organization is
 * skipped for the rest of the run. If only one namespace's row is locked, only that namespace is skipped.
 */
final class TenantRetryState {
    /**
     * The number of attempts to make before waiting for a locked namespace or organization. Each of these attempts is
     * rolled back at once if it finds the row locked. After this many rollbacks in succession, the next batch waits for
     * the lock.
     */
    static final int TRIES_BEFORE_WAITING = 3;

    static final int MAX_FAILED_LOCK_WAITS = 6;

    /**
     * The maximum number of jobs in a batch that starts by waiting for a locked namespace or organization. A normal
     * batch locks those rows only briefly, at its end. A waiting batch gets the lock first, and then holds it while
     * processing all of its jobs. Agentset cannot update the row during that time, so the batch must be small.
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
         * The organization's next batch waits for a row lock, because the previous batch found the row locked. On a
         * busy row, other transactions may always be queuing for the lock. A batch can then get the lock only by
         * joining the queue.
         */
        WAITING_FOR_LOCK,
        /**
         * The organization's next batch tests whether a busy row has become free. The previous batch waited for the
         * lock on that row, but the next batch does not wait. If the row is still locked, the batch is rolled back. The
         * batch is therefore small, so that little work is lost.
         */
        PROBING
    }

    /**
     * The organization's postponed jobs that are not suspected of causing a batch to fail. They are retried before the
     * suspected jobs in {@link #suspects}.
     */
    final JobQueue deferred = new JobQueue(List.of(), Optional.empty());

    /**
     * The organization's jobs that are tried last, because they may be the cause of a failed batch. Each group is
     * retried separately, in order. When a batch fails in one namespace, the untried jobs of that namespace are moved
     * here too, so that the organization's other namespaces go first.
     */
    private final Deque<JobQueue> suspects = new ArrayDeque<>();

    /**
     * The number of failed waits for a row lock, by namespace or organization. A wait has failed if the batch then
     * timed out or still found a row locked. Any committed batch resets all the counts in this map.
     */
    private final Map<Owner, Integer> failedLockWaits = new HashMap<>();

    private State state = State.TRYING;
    private Optional<Owner> busyOwner = Optional.empty();
    private int timesBusy;
    private Duration timeInFailures = Duration.ZERO;

    /**
     * The maximum number of jobs in the organization's next batch. The limit drops to one when a batch waits for a row
     * lock, and also when a single-job batch fails. Each later commit doubles the limit. Batches that wait for a lock
     * use {@link #MAX_JOBS_AFTER_WAIT} instead.
     */
    private long sizeLimit = Integer.MAX_VALUE;

    /**
     * Returns the group of postponed jobs to retry next, or empty if there is nothing left to try. Jobs that may have
     * caused a failure come last. Those jobs are left out if failed retries have already used up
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
     * Records that {@code batch} was rolled back because it found a row locked. If the batch had waited for a lock, the
     * rollback counts as a failed wait. After {@link #MAX_FAILED_LOCK_WAITS} failed waits, the run skips the namespace
     * or organization responsible.
     *
     * @param owner the namespace or organization whose row was locked
     * @return the namespace or organization to skip from now on, if any. This is either {@code owner} or the one that
     *     the batch waited for.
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
     * Records that {@code batch} timed out or was rejected by the server.
     *
     * <p>Some batches start by waiting for a locked namespace or organization. If such a batch times out, one failed
     * wait is counted against that namespace or organization. The run skips its jobs after
     * {@link #MAX_FAILED_LOCK_WAITS} failed waits.
     *
     * @return the namespace or organization to skip from now on, if any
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
