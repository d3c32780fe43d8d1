package ingestgc.sweep;

import static java.util.stream.Collectors.counting;
import static java.util.stream.Collectors.groupingBy;

import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.lease.LeaseLostException;
import ingestgc.sweep.BatchOutcome.Committed;
import ingestgc.time.Futures;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Collects each page in several transactions at once. It counts what became of the jobs, and logs those that stayed. */
final class Workers implements WorkQueue.Listener, AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Workers.class);

    /** How many of a namespace's jobs may fail alone before its failing batches are no longer bisected. */
    private static final int FAILURE_BUDGET = 16;

    private final Database db;
    private final int count;
    private final SweepProgress progress;
    private final WorkQueue queue;
    private final ExecutorService threads;

    Workers(Database db, BatchRunner runner, Throttle throttle, int count, SweepProgress progress) {
        this.db = db;
        this.count = count;
        this.progress = progress;
        this.queue = new WorkQueue(
                batch -> run(batch, runner, throttle),
                this,
                throttle.largestBatch(),
                Rejections.jobIds(db),
                FAILURE_BUDGET);
        this.threads = Executors.newFixedThreadPool(count);
    }

    /**
     * Collects the page, and returns why it stopped early, if it did. It throws a worker's error once all have ended.
     * Meanwhile the caller's thread runs the other task, which is told whether the workers are still busy.
     */
    Optional<StopReason> collect(Batcher page, Consumer<BooleanSupplier> meanwhile) {
        Queue<StopReason> stops = new ConcurrentLinkedQueue<>();
        Runnable worker = () -> {
            try {
                queue.work(page);
            } catch (SweepStoppedException e) {
                stops.add(e.reason);
            }
        };
        CompletableFuture<Void> all =
                CompletableFuture.allOf(Stream.generate(() -> CompletableFuture.runAsync(worker, threads))
                        .limit(count)
                        .toArray(CompletableFuture<?>[]::new));
        try {
            meanwhile.accept(() -> !all.isDone());
        } finally {
            Futures.join(all);
        }
        return Optional.ofNullable(stops.peek());
    }

    private BatchOutcome run(Batch batch, BatchRunner runner, Throttle throttle) {
        try {
            return throttle.run(batch, runner);
        } catch (SweepStoppedException | LeaseLostException e) {
            throw e;
        } catch (RuntimeException | Error e) {
            countFailed(batch.jobs(), "no commit was confirmed");
            throw e;
        }
    }

    @Override
    public void committed(List<Candidate> asked, Committed result) {
        progress.addCommitted(result);
        if (result.total() < asked.size()) {
            byNamespace(asked)
                    .forEach((namespace, jobs) -> countSkipped(
                            namespace,
                            jobs - result.jobs().getOrDefault(namespace, 0),
                            "Agentset changed or locked them, or they are on hold"));
        }
    }

    @Override
    public void skipped(List<Candidate> jobs) {
        byNamespace(jobs)
                .forEach((namespace, own) ->
                        countSkipped(namespace, own, "Agentset keeps the namespace or its organization locked"));
    }

    @Override
    public void failed(List<Candidate> jobs, DatabaseException error) {
        countFailed(jobs, error.getMessage());
        Rejections.store(db, jobs, error);
    }

    private void countSkipped(String namespace, long jobs, String why) {
        if (jobs > 0) {
            LOG.info("skipped {} jobs of namespace {}: {}", jobs, namespace, why);
            progress.addSkipped(jobs);
        }
    }

    private void countFailed(List<Candidate> jobs, String why) {
        byNamespace(jobs)
                .forEach((namespace, own) -> LOG.error(
                        "failed to collect {} of namespace {}: {}",
                        jobs.size() == 1 ? "job " + jobs.get(0).id() : own + " jobs",
                        namespace,
                        why));
        progress.addFailed(jobs.size());
    }

    private static Map<String, Long> byNamespace(List<Candidate> jobs) {
        return jobs.stream().collect(groupingBy(Candidate::namespace, counting()));
    }

    @Override
    public void close() {
        threads.shutdown();
    }
}
