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
 * Takes jobs through their transactions, one batch after another.
 *
 * <p>The first pass neither waits nor splits. Once an organization is busy or fails, it sets all of that
 * {@link TenantRetryState}'s jobs aside, and goes on with the others. The second pass gives those tenants one batch
 * each in turn. It queues for a row that stays busy, and halves a batch that fails until the bad job is alone. The jobs
 * that failed alone in an earlier run come last, so that they do not delay untried jobs. Such a job counts as skipped
 * unless this run tries it again.
 *
 * <p>A run whose first pass uses all of {@code max-duration} has no time for the second. A busy organization then makes
 * no progress until the backlog has drained.
 */
public final class BatchLoop {
    /** How long a batch should keep its jobs locked. */
    private static final Duration JOB_LOCK_TARGET = Duration.ofMillis(500);

    /** Receives each job's final outcome. */
    public interface Listener {
        void committed(List<Candidate> asked, Committed result);

        void skipped(List<Candidate> jobs, String why);

        /** The server would not take this job even in a batch of its own. */
        void failedAlone(Candidate job, String error);

        /** Reports jobs whose batch was rejected in this run, when there was no time to find the job at fault. */
        void failedTogether(List<Candidate> jobs, String error);
    }

    private final Function<Batch, BatchOutcome> runner;
    private final Listener listener;
    private final AdaptiveBatchSize size;

    /** By organization, in the order of their turns. */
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

    /** Why it takes no more batches, once it does not. */
    public Optional<StopReason> stopReason() {
        return stopReason;
    }

    /** Whether the deadline of a second pass has left jobs that had not been given up on. */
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

    /** Returns the jobs that it did not come to, because it was stopped. */
    public List<Candidate> firstPass(List<Candidate> page) {
        // Each organization's jobs go together, and each namespace's, so that a batch locks few counters.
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

    /** Sets jobs aside that failed alone in an earlier run. They are tried in this order, after all others. */
    public void setAsideLast(List<Candidate> jobs) {
        failedEarlier.addAll(jobs);
    }

    /** Afterwards nothing is set aside: what it had no time for counts as skipped or failed. */
    public void secondPass(Deadline deadline) {
        takeTurns(deadline);
        boolean untriedJobsRemain = !setAside.isEmpty();
        if (!untriedJobsRemain) {
            // However many tenants have such jobs, they share the time that one tenant has for its failures.
            lineUpEarlierFailures();
            takeTurns(deadline.within(TenantRetryState.FAILURE_TIME_BUDGET));
        }
        ranOutOfTime |= !setAside.isEmpty() && deadline.isOver();
        abandon();
    }

    /** Reports what is still set aside. */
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

    /** A tenant leaves as soon as it has nothing more to try, so any that remains was cut short. */
    private void takeTurns(Deadline deadline) {
        List.copyOf(setAside.keySet()).forEach(this::sendToBackOrDismiss);
        while (!setAside.isEmpty() && stopReason.isEmpty() && !deadline.isOver()) {
            String organization = setAside.keySet().iterator().next();
            takeTurn(tenant(organization), deadline.untilCancelled());
            sendToBackOrDismiss(organization);
        }
    }

    private void sendToBackOrDismiss(String organization) {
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

    /** Runs one batch. Unless it commits, the jobs that were not to blame go back to their queue. */
    private BatchOutcome run(Batch batch, JobQueue queue) {
        BatchOutcome outcome = runner.apply(batch);
        if (outcome instanceof Committed committed) {
            if (batch.awaitedOwner().isEmpty()) {
                size.took(batch.jobs().size(), committed.took());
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

    /** The busy owners' jobs go to the head of the queue, where their tenant's next batch can queue for them. */
    private void busy(Batch batch, Set<Owner> owners, JobQueue queue) {
        List<Candidate> blocked =
                batch.jobs().stream().filter(job -> job.belongsToAny(owners)).toList();
        queue.putBack(
                batch.jobs().stream().filter(job -> !job.belongsToAny(owners)).toList());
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
     * The jobs of the namespace that the batch had come to become suspects, or all of its jobs if that is not known.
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
                // Most of its short time may have gone into the wait, so the job is not blamed.
                tenant.tryLast(suspects, queue.rejection);
            } else {
                tenant.failedAlone();
                listener.failedAlone(suspects.get(0), failed.error());
            }
            // The rest of that namespace must not delay its siblings.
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
                    () -> listener.skipped(jobs, "they were set aside, and their turn did not come"));
        }
    }

    private TenantRetryState tenant(String organization) {
        return setAside.computeIfAbsent(organization, first -> new TenantRetryState());
    }

    private static Map<String, List<Candidate>> byOrganization(List<Candidate> jobs) {
        return jobs.stream().collect(groupingBy(Candidate::organization, LinkedHashMap::new, toList()));
    }
}
