package ingestgc.sweep;

import static java.util.stream.Collectors.counting;
import static java.util.stream.Collectors.groupingBy;

import ingestgc.db.Database;
import ingestgc.host.Attempts;
import ingestgc.host.Attempts.Committed;
import ingestgc.host.Batcher;
import ingestgc.host.Candidate;
import ingestgc.host.Counters.Moved;
import ingestgc.host.Turns;
import ingestgc.host.Turns.Turn;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Collects a page in several transactions at once, and logs what became of the jobs that stayed. */
final class Workers implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Workers.class);

    /** A namespace that rejects everything gets this many single attempts in a run. */
    private static final int STRIKES = 16;

    /** The page's first {@code finished} jobs were all deleted, skipped or failed. It is all of them unless it ended. */
    record Done(Tally tally, int finished, Optional<Throwable> ended) {}

    private record Part(Tally tally, Optional<Throwable> ended) {}

    private final Database db;
    private final Attempts attempts;
    private final int count;
    private final Progress progress;
    private final Batcher batcher;
    private final ExecutorService threads;

    Workers(Attempts attempts, Pace pace, int count, Progress progress) {
        this.attempts = attempts;
        this.db = attempts.db();
        this.count = count;
        this.progress = progress;
        this.batcher = new Batcher(
                (jobs, approach) -> pace.paced(jobs.size(), () -> attempts.attempt(jobs, approach)),
                pace.largestBatch(),
                Rejections.recent(db),
                STRIKES);
        this.threads = Executors.newFixedThreadPool(count);
    }

    /** The caller's thread does something else meanwhile, and is told whether the workers are still at it. */
    Done collect(List<Candidate> page, Consumer<BooleanSupplier> meanwhile) {
        if (progress.found().sum() == 0 && !page.isEmpty()) {
            attempts.rehearse();
        }
        Turns turns = new Turns(page);
        progress.found().add(page.size());
        List<CompletableFuture<List<Part>>> workers = Stream.generate(
                        () -> CompletableFuture.supplyAsync(() -> work(turns), threads))
                .limit(count)
                .toList();
        CompletableFuture<Void> all = CompletableFuture.allOf(workers.toArray(CompletableFuture<?>[]::new));
        try {
            meanwhile.accept(() -> !all.isDone());
        } finally {
            all.join();
        }
        List<Part> parts =
                workers.stream().flatMap(worker -> worker.join().stream()).toList();
        return new Done(
                Tally.sum(parts.stream().map(Part::tally).toList()),
                turns.finished(),
                parts.stream()
                        .flatMap(part -> part.ended().stream())
                        .min(Comparator.comparing(Halt.class::isInstance)));
    }

    private List<Part> work(Turns turns) {
        List<Part> parts = new ArrayList<>();
        while (true) {
            Optional<Turn> turn = turns.next(batcher.nextSize());
            if (turn.isEmpty()) {
                return parts;
            }
            Batcher.Result result = batcher.run(turn.get().jobs());
            turns.end(turn.get(), result.error.isEmpty());
            parts.add(new Part(account(result), result.error));
            progress.done().add(turn.get().jobs().size());
        }
    }

    private Tally account(Batcher.Result result) {
        List<Tally> tallies = new ArrayList<>();
        for (Committed batch : result.committed) {
            Moved moved = batch.moved();
            tallies.add(new Tally(moved.total(), moved.total(), 0, 0, moved.queued(), moved.negatives()));
            byNamespace(batch.asked())
                    .forEach((namespace, asked) -> tallies.add(skipped(
                            namespace,
                            asked - moved.jobs().getOrDefault(namespace, 0),
                            "the host changed or holds them, or they are on hold")));
        }
        byNamespace(result.busy)
                .forEach((namespace, jobs) ->
                        tallies.add(skipped(namespace, jobs, "the host holds the namespace or its organization")));
        for (Batcher.Failed failed : result.failed) {
            tallies.add(failed(failed.jobs(), String.valueOf(failed.error().getMessage())));
            Rejections.note(db, failed);
        }
        result.error
                .filter(error -> !(error instanceof Halt || error instanceof LeaseLost))
                .ifPresent(error -> tallies.add(failed(result.unconfirmed, "no commit was confirmed")));
        return Tally.sum(tallies);
    }

    private static Map<String, Long> byNamespace(List<Candidate> jobs) {
        return jobs.stream().collect(groupingBy(Candidate::namespace, counting()));
    }

    private static Tally skipped(String namespace, long jobs, String why) {
        if (jobs > 0) {
            LOG.info("skipped {} jobs of namespace {}: {}", jobs, namespace, why);
        }
        return Tally.of(0, jobs, 0, 0);
    }

    private static Tally failed(List<Candidate> jobs, String why) {
        byNamespace(jobs)
                .forEach((namespace, count) -> LOG.error(
                        "failed to collect {} of namespace {}: {}",
                        jobs.size() == 1 ? "job " + jobs.get(0).id() : count + " jobs",
                        namespace,
                        why));
        return Tally.of(0, 0, jobs.size(), 0);
    }

    @Override
    public void close() {
        threads.shutdown();
    }
}
