package ingestgc.sweep;

import ingestgc.batch.Batch;
import ingestgc.batch.BatchLoop;
import ingestgc.batch.BatchOutcome;
import ingestgc.batch.BatchOutcome.Stopped;
import ingestgc.batch.BatchRunner;
import ingestgc.batch.Candidate;
import ingestgc.batch.StopReason;
import ingestgc.db.Database;
import ingestgc.lease.LeaseLostException;
import ingestgc.time.Deadline;
import ingestgc.time.Futures;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import java.util.function.IntConsumer;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Deletes jobs on several worker threads in parallel, each with its own {@link BatchLoop}. All of an organization's
 * jobs go to one worker, so workers never compete for the lock on an organization's or namespace's row.
 */
final class Workers {
    private final List<BatchLoop> loops;
    private final Database db;
    private final boolean anyFailedEarlier;

    /** Whether any worker has thrown an exception. If so, the other workers start no more batches. */
    private volatile boolean failed;

    Workers(Database db, BatchRunner runner, Throttle throttle, int count, SweepLog log) {
        Function<Batch, BatchOutcome> run = batch -> {
            try {
                return failed ? new Stopped(StopReason.ERROR) : throttle.run(batch, runner);
            } catch (RuntimeException | Error e) {
                failed = true;
                log.unconfirmed(e instanceof LeaseLostException ? List.of() : batch.jobs());
                throw e;
            }
        };
        this.loops = Stream.generate(() -> new BatchLoop(run, log, throttle.maxBatchSize()))
                .limit(count)
                .toList();
        this.db = db;
        this.anyFailedEarlier = Rejections.exist(db);
    }

    /**
     * Makes a first attempt to delete the jobs of {@code page}, dividing them among the workers. Each job is either
     * processed or postponed for a retry (see {@link BatchLoop#firstPass}). If a worker is stopped, some jobs may not
     * be reached.
     *
     * @return the index of the first job that was not reached, or the size of {@code page} if all jobs were reached
     */
    int firstPass(List<Candidate> page) {
        Set<Candidate> left = ConcurrentHashMap.newKeySet();
        List<Candidate> failedEarlier = anyFailedEarlier ? Rejections.among(db, page) : List.of();
        Set<Candidate> known = Set.copyOf(failedEarlier);
        onEach(worker -> {
            Predicate<Candidate> own = job -> Math.floorMod(job.organization().hashCode(), loops.size()) == worker;
            loops.get(worker).setAsideLast(failedEarlier.stream().filter(own).toList());
            left.addAll(loops.get(worker)
                    .firstPass(page.stream()
                            .filter(own.and(job -> !known.contains(job)))
                            .toList()));
        });
        return (int) page.stream().takeWhile(job -> !left.contains(job)).count();
    }

    void secondPass(Deadline deadline) {
        onEach(worker -> loops.get(worker).secondPass(deadline));
    }

    void abandon() {
        loops.forEach(BatchLoop::abandon);
    }

    int jobsSetAside() {
        return loops.stream().mapToInt(BatchLoop::jobsSetAside).sum();
    }

    boolean ranOutOfTime() {
        return loops.stream().anyMatch(BatchLoop::ranOutOfTime);
    }

    Optional<StopReason> stopReason() {
        return loops.stream().flatMap(loop -> loop.stopReason().stream()).findFirst();
    }

    /**
     * Runs {@code work} on a separate thread for each worker index, and waits for all of the threads. If a thread
     * fails, its exception is rethrown after all have ended.
     */
    private void onEach(IntConsumer work) {
        Futures.join(CompletableFuture.allOf(IntStream.range(0, loops.size())
                .mapToObj(worker -> Futures.onNewThread(() -> work.accept(worker)))
                .toArray(CompletableFuture<?>[]::new)));
    }
}
