package ingestgc.sweep;

import static java.util.stream.Collectors.counting;
import static java.util.stream.Collectors.groupingBy;

import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.sweep.BatchOutcome.Committed;
import java.util.ArrayList;
import java.util.Comparator;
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

    /** A namespace that rejects everything gets this many single attempts in a run. */
    private static final int FAILURE_BUDGET = 16;

    private final Database db;
    private final int count;
    private final Progress progress;
    private final WorkQueue queue;
    private final ExecutorService threads;
    private final List<JobCounts> counts = new ArrayList<>();

    Workers(Database db, BatchRunner runner, Throttle throttle, int count, Progress progress) {
        this.db = db;
        this.count = count;
        this.progress = progress;
        this.queue = new WorkQueue(
                batch -> throttle.paced(batch.jobs().size(), () -> runner.run(batch)),
                this,
                throttle.largestBatch(),
                Rejections.recent(db),
                FAILURE_BUDGET);
        this.threads = Executors.newFixedThreadPool(count);
    }

    /**
     * Collects the page, and returns what ended the work early, if anything did. An error takes precedence over a
     * stop. Meanwhile the caller's thread runs the other task, which is told whether the workers are still busy.
     */
    Optional<Throwable> collect(CandidatePage page, Consumer<BooleanSupplier> meanwhile) {
        Queue<Throwable> endings = new ConcurrentLinkedQueue<>();
        CompletableFuture<Void> all = CompletableFuture.allOf(Stream.generate(() -> CompletableFuture.runAsync(
                        () -> {
                            try {
                                queue.work(page);
                            } catch (RuntimeException | Error e) {
                                endings.add(e);
                            }
                        },
                        threads))
                .limit(count)
                .toArray(CompletableFuture<?>[]::new));
        try {
            meanwhile.accept(() -> !all.isDone());
        } finally {
            all.join();
        }
        return endings.stream().min(Comparator.comparing(SweepStoppedException.class::isInstance));
    }

    synchronized JobCounts jobs() {
        JobCounts sum = JobCounts.sum(counts);
        counts.clear();
        counts.add(sum);
        return sum;
    }

    private synchronized void add(JobCounts more) {
        counts.add(more);
        progress.done().add(more.eligible());
    }

    @Override
    public void committed(List<Candidate> asked, Committed result) {
        add(new JobCounts(result.total(), result.total(), 0, 0, result.queued(), result.negatives()));
        if (result.total() < asked.size()) {
            byNamespace(asked)
                    .forEach((namespace, jobs) -> skipped(
                            namespace,
                            jobs - result.jobs().getOrDefault(namespace, 0),
                            "Agentset changed or locked them, or they are on hold"));
        }
    }

    @Override
    public void skipped(List<Candidate> jobs) {
        byNamespace(jobs)
                .forEach((namespace, own) ->
                        skipped(namespace, own, "Agentset keeps the namespace or its organization locked"));
    }

    private void skipped(String namespace, long jobs, String why) {
        if (jobs > 0) {
            LOG.info("skipped {} jobs of namespace {}: {}", jobs, namespace, why);
            add(JobCounts.of(0, jobs, 0, 0));
        }
    }

    @Override
    public void failed(List<Candidate> jobs, DatabaseException error) {
        countFailed(jobs, String.valueOf(error.getMessage()));
        Rejections.note(db, jobs, error);
    }

    @Override
    public void unconfirmed(List<Candidate> jobs, Throwable error) {
        if (!(error instanceof SweepStoppedException || error instanceof LeaseLostException)) {
            countFailed(jobs, "no commit was confirmed");
        }
    }

    private void countFailed(List<Candidate> jobs, String why) {
        byNamespace(jobs)
                .forEach((namespace, own) -> LOG.error(
                        "failed to collect {} of namespace {}: {}",
                        jobs.size() == 1 ? "job " + jobs.get(0).id() : own + " jobs",
                        namespace,
                        why));
        add(JobCounts.of(0, 0, jobs.size(), 0));
    }

    private static Map<String, Long> byNamespace(List<Candidate> jobs) {
        return jobs.stream().collect(groupingBy(Candidate::namespace, counting()));
    }

    @Override
    public void close() {
        threads.shutdown();
    }
}
