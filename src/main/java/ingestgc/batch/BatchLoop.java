package ingestgc.batch;

import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.toList;

import ingestgc.batch.Batch.Owner;
import ingestgc.batch.BatchOutcome.Busy;
import ingestgc.batch.BatchOutcome.Committed;
import ingestgc.batch.BatchOutcome.Failed;
import ingestgc.batch.BatchOutcome.Stopped;
import ingestgc.time.AdaptiveBatchSize;
import ingestgc.time.Deadline;
import java.time.Duration;
import java.util.ArrayList;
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
 * Deletes or restores jobs in batches, one batch at a time. The work is done in two passes, so that a problem in one
 * organization does not delay the others.
 *
 * <p>The first pass does the work that needs no waiting. A batch may fail, or find a namespace or organization locked.
 * The pass then postpones that organization's remaining jobs (see {@link TenantRetryState}) and continues with the
 * other organizations.
 *
 * <p>The second pass retries the postponed jobs. The organizations take turns, one batch each.
 *
 * <ul>
 *   <li>If a row stays locked, the next batch waits for the lock.
 *   <li>If a batch fails, it is halved repeatedly to find the job at fault.
 *   <li>Jobs that were at fault in an earlier run come last, so that they do not delay untried jobs. If time runs out
 *       before their turn, they count as skipped.
 * </ul>
 *
 * <p>With a large backlog, the first pass can use up the run's time limit ({@code max-duration}). No postponed job is
 * then retried. An often-locked organization therefore makes no progress until the backlog is cleared.
 */
public final class BatchLoop {
    /** The target for how long a batch holds the locks on its jobs. The batch size is adjusted to meet this target. */
    private static final Duration JOB_LOCK_TARGET = Duration.ofMillis(500);

    /** Receives each job's final outcome. */
    public interface Listener {
        void committed(List<Candidate> asked, Committed result);

        void skipped(List<Candidate> jobs, String why);

        /** Reports a job that failed even when it was the only job in its batch. */
        void failedAlone(Candidate job, String error);

        /**
         * Reports jobs as failed because the server rejected their batch in this run, and no time was left to find out
         * which job was at fault.
         */
        void failedTogether(List<Candidate> jobs, String error);
    }

    private final Function<Batch, BatchOutcome> runner;
    private final Listener listener;
    private final AdaptiveBatchSize size;

    /**
     * The retry state of each organization whose jobs were postponed because of a locked row or a failed batch. The
     * keys are organization ids, in the order in which {@link #secondPass} retries the organizations.
     */
    private final Map<String, TenantRetryState> setAside = new LinkedHashMap<>();

    private final List<Candidate> failedEarlier = new ArrayList<>();
    private final Set<Owner> givenUpOn = new HashSet<>();
    private Optional<StopReason> stopReason = Optional.empty();
    private boolean ranOutOfTime;

    public BatchLoop(Function<Batch, BatchOutcome> runner, Listener listener, int maxBatchSize) {
        this.runner = runner;
        this.listener = listener;
        this.size = new AdaptiveBatchSize(1, maxBatchSize, maxBatchSize, JOB_LOCK_TARGET);
    }

    /** Returns the reason why this loop has stopped running batches, or empty if it has not been stopped. */
    public Optional<StopReason> stopReason() {
        return stopReason;
    }

    /**
     * Returns whether {@link #secondPass}, which retries the postponed jobs, reached its deadline with jobs still left
     * to retry.
     */
    public boolean ranOutOfTime() {
        return ranOutOfTime;
    }

    public int jobsSetAside() {
        return failedEarlier.size()
                + setAside.values().stream()
                        .flatMap(tenant -> tenant.queues().stream())
                        .mapToInt(JobQueue::size)
                        .sum();
    }

    /**
     * Processes the jobs of {@code page} in batches, without waiting for row locks. If an organization's rows are
     * locked or its batch fails, its jobs are postponed for {@link #secondPass} to retry.
     *
     * @return the jobs that were not reached because the loop was stopped
     */
    public List<Candidate> firstPass(List<Candidate> page) {
        // Group the jobs by organization and then by namespace, so that each batch locks few counters.
        JobQueue queue = new JobQueue(List.of(), Optional.empty());
        byOrganization(page)
                .forEach((organization, jobs) -> Batch.byNamespace(jobs).forEach(queue::addAll));
        Predicate<Candidate> isUnaffected = job -> !isGivenUp(job) && !setAside.containsKey(job.organization());
        while (!queue.isEmpty() && stopReason.isEmpty()) {
            String organization = queue.first().organization();
            if (isGivenUp(queue.first())) {
                skipGivenUp(queue);
            } else if (setAside.containsKey(organization)) {
                tenant(organization)
                        .deferred
                        .addAll(queue.takeWhile(job -> job.organization().equals(organization)));
            } else {
                run(new Batch(queue.takeBatch(size.size(), isUnaffected), Optional.empty()), queue);
            }
        }
        return queue.takeWhile(job -> true);
    }

    /**
     * Postpones {@code jobs} until all other jobs have been tried. This is meant for jobs that failed in a single-job
     * batch in an earlier run. {@link #secondPass} retries them, keeping the given order within each organization.
     */
    public void setAsideLast(List<Candidate> jobs) {
        failedEarlier.addAll(jobs);
    }

    /**
     * Retries the jobs that were postponed because of a locked row or a failure, until none is left or {@code deadline}
     * passes. Any jobs that remain are then reported to the listener as skipped or failed.
     */
    public void secondPass(Deadline deadline) {
        takeTurns(deadline);
        boolean untriedJobsRemain = !setAside.isEmpty();
        if (!untriedJobsRemain) {
            // The jobs that failed in an earlier run share one time budget, across all of their organizations.
            lineUpEarlierFailures();
            takeTurns(deadline.within(TenantRetryState.FAILURE_TIME_BUDGET));
        }
        ranOutOfTime |= !setAside.isEmpty() && deadline.isOver();
        abandon();
    }

    /**
     * Gives up on all jobs that are still waiting to be retried, and reports them to the listener as skipped or failed.
     */
    public void abandon() {
        lineUpEarlierFailures();
        setAside.values().forEach(this::abandon);
        setAside.clear();
    }

    private void lineUpEarlierFailures() {
        byOrganization(failedEarlier)
                .forEach((organization, jobs) -> tenant(organization).tryLast(jobs, Optional.empty()));
        failedEarlier.clear();
    }

    /**
     * Retries the postponed jobs. The organizations in {@link #setAside} take turns, one batch each. An organization is
     * removed from that map when it has no more jobs to try. This method returns when the map is empty, the loop is
     * stopped or {@code deadline} passes.
     */
    private void takeTurns(Deadline deadline) {
        List.copyOf(setAside.keySet()).forEach(this::requeueOrAbandon);
        while (!setAside.isEmpty() && stopReason.isEmpty() && !deadline.isOver()) {
            String organization = setAside.keySet().iterator().next();
            takeTurn(tenant(organization), deadline.untilCancelled());
            requeueOrAbandon(organization);
        }
    }

    private void requeueOrAbandon(String organization) {
        TenantRetryState tenant = Objects.requireNonNull(setAside.remove(organization));
        if (tenant.nextQueue().isPresent()) {
            setAside.put(organization, tenant);
        } else {
            abandon(tenant);
        }
    }

    private void takeTurn(TenantRetryState tenant, Deadline clock) {
        JobQueue queue = tenant.nextQueue().orElseThrow();
        if (isGivenUp(queue.first())) {
            skipGivenUp(queue);
            return;
        }
        boolean suspected = !queue.equals(tenant.deferred);
        Duration before = clock.remaining();
        Batch batch = tenant.nextBatch(queue, size.size(), job -> !isGivenUp(job));
        BatchOutcome outcome = run(batch, queue);
        if (outcome instanceof Committed) {
            tenant.committed(batch);
        } else if (outcome instanceof Failed && suspected) {
            tenant.spentOnFailure(before.minus(clock.remaining()));
        }
    }

    /**
     * Deletes or restores the jobs of {@code batch} in one transaction, and handles the outcome. If the transaction
     * fails, the jobs that may have caused the error are handled separately (see {@link #failed}). Any other
     * uncommitted jobs go back into {@code queue}.
     */
    private BatchOutcome run(Batch batch, JobQueue queue) {
        BatchOutcome outcome = runner.apply(batch);
        if (outcome instanceof Committed committed) {
            if (batch.awaitedOwner().isEmpty()) {
                size.recordStep(batch.jobs().size(), committed.took());
            }
            listener.committed(batch.jobs(), committed);
        } else if (outcome instanceof Busy busy) {
            busy(batch, busy.owners(), queue);
        } else if (outcome instanceof Failed failed) {
            failed(batch, failed, queue);
        } else if (outcome instanceof Stopped stopped) {
            stopReason = Optional.of(stopped.reason());
            queue.putBack(batch.jobs());
        }
        return outcome;
    }

    /**
     * Puts a batch's jobs back into {@code queue} after a locked row forced a rollback. The affected organizations are
     * postponed to the second pass.
     *
     * @param owners the namespaces and organizations whose rows were locked
     */
    private void busy(Batch batch, Set<Owner> owners, JobQueue queue) {
        List<Candidate> blocked =
                batch.jobs().stream().filter(job -> job.belongsToAny(owners)).toList();
        queue.putBack(
                batch.jobs().stream().filter(job -> !job.belongsToAny(owners)).toList());
        // Put the blocked jobs at the head of the queue. A retry can wait only for the namespace or organization of the
        // first job in the queue.
        queue.putBack(blocked);
        byOrganization(blocked).forEach((organization, jobs) -> {
            Owner owner = jobs.get(0).owners().stream()
                    .filter(owners::contains)
                    .findFirst()
                    .orElseThrow();
            tenant(organization).foundBusy(batch, owner).ifPresent(givenUpOn::add);
        });
    }

    /**
     * Handles a failed batch by postponing the jobs that may have caused the failure and returning the others to
     * {@code queue}. If the batch failed while it processed a known namespace, only that namespace's jobs are
     * suspected. Otherwise, all of the batch's jobs are.
     */
    private void failed(Batch batch, Failed failed, JobQueue queue) {
        Predicate<Candidate> suspected =
                job -> failed.namespace().map(job.namespace()::equals).orElse(true);
        if (failed.timedOut()) {
            size.timedOut(batch.jobs().size());
        }
        byOrganization(batch.jobs().stream().filter(suspected).toList()).forEach((organization, suspects) -> {
            TenantRetryState tenant = tenant(organization);
            tenant.failed(batch, failed.timedOut()).ifPresent(givenUpOn::add);
            if (batch.jobs().size() > 1) {
                tenant.split(suspects, Optional.of(failed.error()).filter(error -> !failed.timedOut()));
            } else if (failed.timedOut() && batch.awaitedOwner().isPresent()) {
                // The batch may have spent most of its short timeout waiting for the lock, so do not blame the job.
                tenant.tryLast(suspects, queue.rejection);
            } else {
                tenant.failedAlone();
                listener.failedAlone(suspects.get(0), failed.error());
            }
            // Try the namespace's remaining jobs last, so that they do not delay the organization's other namespaces.
            String namespace = suspects.get(suspects.size() - 1).namespace();
            tenant.tryLast(tenant.deferred.takeWhile(job -> job.namespace().equals(namespace)), Optional.empty());
        });
        queue.putBack(batch.jobs().stream()
                .dropWhile(suspected.negate())
                .filter(suspected.negate())
                .toList());
        queue.putBackAsOneBatch(
                batch.jobs().stream().takeWhile(suspected.negate()).toList());
    }

    private boolean isGivenUp(Candidate job) {
        return job.belongsToAny(givenUpOn);
    }

    private void skipGivenUp(JobQueue queue) {
        listener.skipped(queue.takeWhile(this::isGivenUp), "Agentset keeps the namespace or its organization locked");
    }

    private void abandon(TenantRetryState tenant) {
        for (JobQueue queue : tenant.queues()) {
            List<Candidate> jobs = queue.takeWhile(job -> true);
            queue.rejection.ifPresentOrElse(
                    error -> listener.failedTogether(jobs, error),
                    () -> listener.skipped(jobs, "they were postponed, and this run could not retry them"));
        }
    }

    private TenantRetryState tenant(String organization) {
        return setAside.computeIfAbsent(organization, first -> new TenantRetryState());
    }

    private static Map<String, List<Candidate>> byOrganization(List<Candidate> jobs) {
        return jobs.stream().collect(groupingBy(Candidate::organization, LinkedHashMap::new, toList()));
    }
}
