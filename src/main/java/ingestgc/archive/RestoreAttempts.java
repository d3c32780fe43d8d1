package ingestgc.archive;

import ingestgc.db.DatabaseException;
import ingestgc.db.ErrorKind;
import ingestgc.db.GaveUpException;
import ingestgc.sweep.BatchOutcome.Committed;
import ingestgc.sweep.BatchRunner;
import ingestgc.sweep.Batcher;
import ingestgc.sweep.Candidate;
import ingestgc.sweep.WorkQueue;
import ingestgc.time.Deadline;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.IntConsumer;

/** Inserts some jobs from copies of one layout, in as many transactions as that takes. */
final class RestoreAttempts implements WorkQueue.Listener {
    /** Jobs that timed out, or whose owners Agentset had locked, are tried in up to this many rounds, one second apart. */
    private static final int ROUNDS = 5;

    private final Map<String, RestoreCandidate> jobs = new LinkedHashMap<>();
    private final CopyCheck check;
    private final IntConsumer inserted;
    private final Map<String, String> failures = new HashMap<>();
    private final List<Candidate> toRetry = new ArrayList<>();

    /** {@code inserted} is told of each commit, so that the count is true even if an exception follows. */
    RestoreAttempts(List<RestoreCandidate> jobs, CopyCheck check, IntConsumer inserted) {
        jobs.forEach(job -> this.jobs.put(job.id(), job));
        this.check = check;
        this.inserted = inserted;
    }

    /** Returns why each job that it could not insert failed last. */
    Map<String, String> run(BatchRunner runner, Deadline deadline) {
        jobs.values().forEach(job -> toRetry.add(job.candidate()));
        for (int round = 0; round < ROUNDS && !toRetry.isEmpty(); round++) {
            if (!deadline.sleep(Duration.ofSeconds(Math.min(1, round)))) {
                throw new GaveUpException("stopped before all were restored; the same command goes on from there");
            }
            Batcher page = new Batcher(List.copyOf(toRetry));
            toRetry.clear();
            new WorkQueue(runner::run, this, jobs.size(), Set.of(), Integer.MAX_VALUE).work(page);
        }
        return failures;
    }

    @Override
    public void committed(List<Candidate> asked, Committed result) {
        inserted.accept(result.total());
    }

    @Override
    public void skipped(List<Candidate> busy) {
        busy.forEach(job -> failures.put(job.id(), "Agentset kept its namespace or organization locked"));
        toRetry.addAll(busy);
    }

    @Override
    public void failed(List<Candidate> failed, DatabaseException error) {
        for (Candidate job : failed) {
            Optional<String> column = error.isDataException()
                    ? check.unconvertible(Objects.requireNonNull(jobs.get(job.id())))
                    : Optional.empty();
            failures.put(
                    job.id(),
                    column.map(name -> CopyCheck.advice(name) + " (" + error.getMessage() + ")")
                            .orElse(error.getMessage()));
        }
        toRetry.addAll(error.kind() == ErrorKind.TIMEOUT ? failed : List.of());
    }
}
