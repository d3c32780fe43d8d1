package ingestgc.batch;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.batch.Batch.Owner;
import ingestgc.batch.BatchOutcome.Busy;
import ingestgc.batch.BatchOutcome.Committed;
import ingestgc.batch.BatchOutcome.Failed;
import ingestgc.batch.BatchOutcome.Stopped;
import ingestgc.db.Chunks;
import ingestgc.host.IdKind;
import ingestgc.time.Cancellation;
import ingestgc.time.Deadline;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.Set;
import java.util.function.IntFunction;
import java.util.stream.Stream;

/**
 * A database and a clock for {@link BatchLoop}, which answer as {@code sql/collect.sql} would. It checks each batch and
 * each report.
 */
final class SimulatedHost extends Cancellation implements BatchLoop.Listener {
    enum Row {
        FREE,
        /** Busy for a third of the time, and never for long. */
        BUSY_AT_TIMES,
        /** It always has a waiter, so only a batch that queues gets it. */
        SATURATED,
        LOCKED
    }

    enum Job {
        GOOD,
        REJECTED,
        /** The server rejects it so late that it does not say in which namespace. */
        REJECTED_AT_COMMIT,
        /** It takes three seconds, which only a batch of its own allows. */
        SLOW,
        HANGING
    }

    record Attempt(Batch batch, BatchOutcome outcome) {}

    final Map<Owner, Row> rows = new HashMap<>();
    /** The jobs that still exist. */
    final Map<Candidate, Job> jobs = new LinkedHashMap<>();
    /** What {@code ingest_gc.rejected} would have, the oldest first. */
    final Set<Candidate> rejections = new LinkedHashSet<>();

    // These are about the latest run.
    final List<Attempt> attempts = new ArrayList<>();
    final Map<Candidate, String> reports = new HashMap<>();
    final Set<Candidate> unreached = new HashSet<>();
    BatchLoop loop;

    private final Set<Candidate> tried = new HashSet<>();
    private final Map<String, Attempt> lastOfTenant = new HashMap<>();
    private final Map<String, Integer> queuedInVain = new HashMap<>();
    private final Map<String, Integer> mostQueuedInVain = new HashMap<>();
    private final Random random;
    private long nanos;

    SimulatedHost(Random random) {
        this.random = random;
    }

    @Override
    public long nanoTime() {
        return nanos;
    }

    static Owner namespace(String id) {
        return new Owner(IdKind.NAMESPACE, id);
    }

    static Owner organization(String id) {
        return new Owner(IdKind.ORGANIZATION, id);
    }

    void add(String organization, String namespace, int count, IntFunction<Job> kind) {
        for (int n = 0; n < count; n++) {
            jobs.put(new Candidate(namespace + "-" + n, namespace, organization, ""), kind.apply(n));
        }
    }

    Row row(Owner owner) {
        return rows.getOrDefault(owner, Row.FREE);
    }

    /** One run, as a sweep makes it, with the jobs in this order. */
    void sweep(List<Candidate> scanned, int pageSize, int batchSize, Duration maxDuration) {
        Stream.of(attempts, unreached, tried).forEach(Collection::clear);
        Stream.of(reports, lastOfTenant, queuedInVain, mostQueuedInVain).forEach(Map::clear);
        Deadline deadline = new Deadline(maxDuration, this);
        loop = new BatchLoop(
                batch -> deadline.isOver() ? new Stopped(StopReason.MAX_DURATION) : run(batch), this, batchSize);
        Set<Candidate> known = new LinkedHashSet<>(rejections);
        Chunks.each(scanned.stream(), pageSize, page -> {
            Set<Candidate> inPage = Set.copyOf(page);
            loop.setAsideLast(known.stream().filter(inPage::contains).toList());
            unreached.addAll(loop.firstPass(
                    page.stream().filter(job -> !known.contains(job)).toList()));
        });
        assertThat(loop.jobsSetAside()).isEqualTo(scanned.size() - reports.size() - unreached.size());
        loop.secondPass(deadline);
        assertThat(loop.jobsSetAside()).isZero();
        assertThat(Collections.disjoint(reports.keySet(), unreached)).isTrue();
        assertThat(reports.size() + unreached.size()).as("each job is reported").isEqualTo(scanned.size());
    }

    void sweep(Duration maxDuration) {
        sweep(List.copyOf(jobs.keySet()), 50_000, 1_000, maxDuration);
    }

    private BatchOutcome run(Batch batch) {
        require(
                !batch.jobs().isEmpty() && Batch.byNamespace(batch.jobs()).size() <= 100,
                "a batch has 1 to 100 namespaces");
        require(attempts.size() < 500_000, "the run ends");
        String tenant = batch.jobs().get(0).organization();
        batch.awaitedOwner().ifPresent(owner -> {
            require(batch.jobs().size() <= TenantRetryState.MAX_JOBS_AFTER_WAIT, "a batch that queues is small");
            require(batch.jobs().stream().allMatch(job -> job.belongsTo(owner)), "it has only that owner's jobs");
            require(
                    lastOfTenant.get(tenant).outcome() instanceof Busy busy
                            && busy.owners().contains(owner),
                    "only a batch that has just found the row busy queues for it");
        });
        Attempt attempt = new Attempt(batch, outcome(batch));
        attempts.add(attempt);
        tried.addAll(batch.jobs());
        batch.jobs().forEach(job -> lastOfTenant.put(job.organization(), attempt));
        if (attempt.outcome() instanceof Committed) {
            batch.jobs().forEach(job -> queuedInVain.remove(job.organization()));
        } else if (batch.awaitedOwner().isPresent()) {
            mostQueuedInVain.merge(tenant, queuedInVain.merge(tenant, 1, Integer::sum), Math::max);
        }
        return attempt.outcome();
    }

    private BatchOutcome outcome(Batch batch) {
        long began = nanos;
        pass(Duration.ofMillis(6));
        Row awaited = batch.awaitedOwner().map(this::row).orElse(Row.FREE);
        pass(Duration.ofMillis(awaited == Row.LOCKED ? 300 : awaited == Row.SATURATED ? 100 : 0));
        if (awaited == Row.LOCKED) {
            return new Busy(Set.of(batch.awaitedOwner().orElseThrow()));
        }
        for (Candidate job : batch.jobs()) {
            Job kind = jobs.get(job);
            pass(
                    kind == Job.SLOW
                            ? Duration.ofSeconds(3)
                            : kind == Job.HANGING ? Duration.ofHours(1) : Duration.ofNanos(40_000));
            if (nanos - began > batch.timeout().toNanos()) {
                nanos = began + batch.timeout().toNanos();
                return new Failed("too long", true, Optional.of(job.namespace()));
            } else if (kind == Job.REJECTED) {
                return new Failed("rejected", false, Optional.of(job.namespace()));
            }
        }
        Map<Owner, Boolean> isBusy = new HashMap<>();
        Set<Owner> busy = new HashSet<>();
        for (List<Candidate> ofNamespace : Batch.byNamespace(batch.jobs())) {
            ofNamespace.get(0).owners().stream()
                    .filter(owner -> isBusy.computeIfAbsent(owner, same -> isBusy(batch, owner)))
                    .findFirst()
                    .ifPresent(busy::add);
        }
        if (!busy.isEmpty()) {
            return new Busy(busy);
        } else if (batch.jobs().stream().anyMatch(job -> jobs.get(job) == Job.REJECTED_AT_COMMIT)) {
            return new Failed("rejected", false, Optional.empty());
        }
        batch.jobs().forEach(jobs::remove);
        return new Committed(Map.of("", batch.jobs().size()), List.of(), 0, List.of(), Duration.ofNanos(nanos - began));
    }

    /** A batch that has queued takes its other counters early, and then gets any that is free at times. */
    private boolean isBusy(Batch batch, Owner owner) {
        return switch (row(owner)) {
            case FREE -> false;
            case BUSY_AT_TIMES -> batch.awaitedOwner().isEmpty() && random.nextInt(3) == 0;
            case SATURATED, LOCKED -> !batch.awaitedOwner().equals(Optional.of(owner));
        };
    }

    private void pass(Duration time) {
        nanos += time.toNanos();
    }

    @Override
    public void committed(List<Candidate> asked, Committed result) {
        report(asked, "deleted");
    }

    @Override
    public void skipped(List<Candidate> skipped, String why) {
        if (why.contains("locked")) {
            skipped.forEach(job -> require(
                    mostQueuedInVain.getOrDefault(job.organization(), 0) >= TenantRetryState.MAX_FAILED_LOCK_WAITS,
                    "a tenant is given up on only after several batches in a row have queued in vain"));
        }
        report(skipped, "skipped");
    }

    @Override
    public void failedAlone(Candidate job, String error) {
        Attempt last = attempts.get(attempts.size() - 1);
        require(last.batch().jobs().equals(List.of(job)) && last.outcome() instanceof Failed, "it failed alone");
        require(jobs.get(job) != Job.GOOD && jobs.get(job) != Job.SLOW, "only a job that cannot be deleted is blamed");
        rejections.remove(job);
        rejections.add(job);
        report(List.of(job), "blamed");
    }

    @Override
    public void failedTogether(List<Candidate> failed, String error) {
        require(tried.containsAll(failed), "only a job that this run tried can fail");
        report(failed, "failed");
    }

    private void report(List<Candidate> reported, String how) {
        require(!reported.isEmpty(), "a report names jobs");
        reported.forEach(job -> require(reports.put(job, how) == null, "a job is reported once"));
    }

    /** AssertJ would be most of the test's time. */
    private static void require(boolean holds, String rule) {
        if (!holds) {
            throw new AssertionError("broken: " + rule);
        }
    }
}
