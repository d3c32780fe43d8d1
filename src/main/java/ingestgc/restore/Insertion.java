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

/**
 * Inserts the jobs that are being restored, and records the reason for each job that could not be inserted. The jobs
 * are inserted in batches by the same {@link BatchLoop} that a sweep uses to delete jobs.
 */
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

    /**
     * Returns the number of jobs inserted so far. The count is accurate even if {@link #insert} has thrown an
     * exception.
     */
    long inserted() {
        return inserted;
    }

    /**
     * The outcome of one call to {@link #insert}.
     *
     * @param inserted the ids of the jobs that were inserted
     * @param failures the error message for each job that failed or was skipped, by job id
     */
    record Result(Set<String> inserted, Map<String, String> failures) {}

    /**
     * Confirms that the restored jobs would survive a crash or failover of the database. This includes waiting for the
     * synchronous standby server, if there is one. Jobs for which this cannot be confirmed are counted in
     * {@link #unconfirmed()} instead of {@link #inserted()}.
     *
     * @return an error message if some jobs could not be confirmed, or empty otherwise
     */
    Optional<String> confirm() {
        Optional<Confirmed> fewer = commits.confirm().filter(confirmed -> confirmed.jobs() < inserted);
        fewer.ifPresent(confirmed -> {
            unconfirmed = inserted - confirmed.jobs();
            inserted = confirmed.jobs();
        });
        return fewer.map(
                confirmed -> unconfirmed + " jobs were restored, but " + confirmed.doubt() + ". Repeat this command");
    }

    long unconfirmed() {
        return unconfirmed;
    }

    /**
     * Inserts {@code jobs} into {@code ingest_job} from their undo copies. All the undo copies must have been made
     * while the table had the columns in {@code layout}.
     */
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
            throw new GaveUpException("stopped before all jobs were restored; repeat the command to continue");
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
