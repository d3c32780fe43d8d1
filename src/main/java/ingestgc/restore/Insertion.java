package ingestgc.restore;

import static java.util.stream.Collectors.toMap;

import ingestgc.batch.Batch;
import ingestgc.batch.BatchLoop;
import ingestgc.batch.BatchOutcome;
import ingestgc.batch.BatchOutcome.Committed;
import ingestgc.batch.BatchRunner;
import ingestgc.batch.Candidate;
import ingestgc.db.CommitResolver;
import ingestgc.db.CommitResolver.Confirmed;
import ingestgc.db.Database;
import ingestgc.db.GaveUpException;
import ingestgc.restore.ColumnMapping.Layout;
import ingestgc.time.Deadline;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** Takes a restore's jobs through the sweep's own loop, and notes why those that it could not insert failed. */
final class Insertion implements BatchLoop.Listener {
    private final Restore.Request request;
    private final CommitResolver commits;
    private final BatchLoop loop = new BatchLoop(this::run, this, Restore.PAGE);
    private final Map<String, String> failures = new HashMap<>();
    private final Set<String> insertedIds = new HashSet<>();
    private final Deadline deadline;
    private @Nullable BatchRunner runner;
    private long inserted;
    private long unconfirmed;

    Insertion(Database db, Restore.Request request, Deadline deadline) {
        this.commits = new CommitResolver(db, UUID.randomUUID());
        this.request = request;
        this.deadline = deadline;
    }

    /** How many jobs it has inserted so far. That is true even after an exception. */
    long inserted() {
        return inserted;
    }

    /** What became of some jobs: the ids of those that were inserted, and why each one failed that did. */
    record Result(Set<String> inserted, Map<String, String> failures) {}

    /** Stops counting the jobs that the database has not confirmed, and returns why, if there are any. */
    Optional<String> confirm() {
        Optional<Confirmed> fewer = commits.confirm().filter(confirmed -> confirmed.jobs() < inserted);
        fewer.ifPresent(confirmed -> {
            unconfirmed = inserted - confirmed.jobs();
            inserted = confirmed.jobs();
        });
        return fewer.map(
                confirmed -> unconfirmed + " jobs were put back, but " + confirmed.doubt() + ". Repeat this command");
    }

    long unconfirmed() {
        return unconfirmed;
    }

    /** Inserts jobs whose copies have this layout. */
    Result insert(Layout layout, List<RestoreCandidate> jobs) {
        runner = new BatchRunner(
                commits,
                new RestoreTransaction(
                        request, layout, jobs.stream().collect(toMap(RestoreCandidate::id, job -> job))));
        failures.clear();
        insertedIds.clear();
        loop.firstPass(jobs.stream().map(RestoreCandidate::candidate).toList());
        loop.secondPass(deadline);
        return new Result(Set.copyOf(insertedIds), Map.copyOf(failures));
    }

    private BatchOutcome run(Batch batch) {
        if (deadline.isOver()) {
            throw new GaveUpException("stopped before all were restored; the same command goes on from there");
        }
        return Objects.requireNonNull(runner).run(batch);
    }

    @Override
    public void committed(List<Candidate> asked, Committed result) {
        inserted += result.total();
        insertedIds.addAll(result.restoredJobs());
    }

    @Override
    public void skipped(List<Candidate> jobs, String why) {
        jobs.forEach(job -> failures.put(job.id(), why));
    }

    @Override
    public void failedAlone(Candidate job, String error) {
        failures.put(job.id(), error);
    }

    @Override
    public void failedTogether(List<Candidate> jobs, String error) {
        skipped(jobs, error);
    }
}
