package ingestgc.restore;

import static java.util.stream.Collectors.toMap;

import ingestgc.batch.Batch;
import ingestgc.batch.BatchLoop;
import ingestgc.batch.BatchOutcome;
import ingestgc.batch.BatchOutcome.Committed;
import ingestgc.batch.BatchRunner;
import ingestgc.batch.Candidate;
import ingestgc.db.Database;
import ingestgc.db.GaveUpException;
import ingestgc.restore.ColumnMapping.Layout;
import ingestgc.time.Deadline;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** Takes a restore's jobs through the sweep's own loop, and notes why those that it could not insert failed. */
final class Insertion implements BatchLoop.Listener {
    private final Database db;
    private final Restore.Request request;
    private final UUID id = UUID.randomUUID();
    private final BatchLoop loop = new BatchLoop(this::run, this, Restore.PAGE);
    private final Map<String, String> failures = new HashMap<>();
    private final Deadline deadline;
    private @Nullable BatchRunner runner;
    private long inserted;

    Insertion(Database db, Restore.Request request, Deadline deadline) {
        this.db = db;
        this.request = request;
        this.deadline = deadline;
    }

    /** How many jobs it has inserted so far. That is true even after an exception. */
    long inserted() {
        return inserted;
    }

    /** Inserts jobs whose copies have this layout, and returns why each one failed that did. */
    Map<String, String> insert(Layout layout, List<RestoreCandidate> jobs) {
        runner = new BatchRunner(
                db,
                id,
                new RestoreTransaction(
                        request, layout, jobs.stream().collect(toMap(RestoreCandidate::id, job -> job))));
        failures.clear();
        loop.firstPass(jobs.stream().map(RestoreCandidate::candidate).toList());
        loop.secondPass(deadline);
        return Map.copyOf(failures);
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
