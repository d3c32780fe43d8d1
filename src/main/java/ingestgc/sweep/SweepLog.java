package ingestgc.sweep;

import static java.util.stream.Collectors.counting;
import static java.util.stream.Collectors.groupingBy;

import ingestgc.batch.BatchLoop;
import ingestgc.batch.BatchOutcome.Committed;
import ingestgc.batch.Candidate;
import ingestgc.db.Database;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Records the outcome of each job in a {@link SweepProgress}, and logs the jobs that were skipped or failed. All worker
 * threads share one instance.
 */
final class SweepLog implements BatchLoop.Listener {
    private static final Logger LOG = LoggerFactory.getLogger(SweepLog.class);

    /**
     * The maximum number of lines that a run logs about skipped or failed jobs. The run's report still counts all such
     * jobs.
     */
    private static final int MAX_LINES = 100;

    private final Database db;
    private final SweepProgress progress;
    private final AtomicInteger lines = new AtomicInteger();

    SweepLog(Database db, SweepProgress progress) {
        this.db = db;
        this.progress = progress;
    }

    @Override
    public void committed(List<Candidate> asked, Committed result) {
        progress.addCommitted(result);
        byNamespace(asked)
                .forEach((namespace, jobs) -> skipped(
                        namespace,
                        jobs - result.jobs().getOrDefault(namespace, 0),
                        "Agentset changed or locked them, or they are on hold"));
    }

    @Override
    public void skipped(List<Candidate> jobs, String why) {
        byNamespace(jobs).forEach((namespace, count) -> skipped(namespace, count, why));
    }

    private void skipped(String namespace, long jobs, String why) {
        progress.addSkipped(jobs);
        if (jobs > 0 && tryCountLine()) {
            LOG.info("skipped {} jobs of namespace {}: {}", jobs, namespace, why);
        }
    }

    @Override
    public void failedAlone(Candidate job, String error) {
        progress.addFailed(1);
        if (tryCountLine()) {
            LOG.error("failed to collect job {} of namespace {}: {}", job.id(), job.namespace(), error);
        }
        Rejections.store(db, job.id(), error);
    }

    @Override
    public void failedTogether(List<Candidate> jobs, String error) {
        progress.addFailed(jobs.size());
        byNamespace(jobs).forEach((namespace, count) -> {
            if (tryCountLine()) {
                LOG.error("failed to collect {} jobs of namespace {}: {}", count, namespace, error);
            }
        });
    }

    /**
     * Counts {@code jobs} as failed because their batch threw an exception. Nothing is logged here, because the
     * exception ends the run and is logged as the run's error.
     */
    void unconfirmed(List<Candidate> jobs) {
        progress.addFailed(jobs.size());
    }

    private boolean tryCountLine() {
        if (lines.incrementAndGet() == MAX_LINES + 1) {
            LOG.warn("further skipped or failed jobs will not be logged, but the report counts them all");
        }
        return lines.get() <= MAX_LINES;
    }

    private static Map<String, Long> byNamespace(List<Candidate> jobs) {
        return jobs.stream().collect(groupingBy(Candidate::namespace, counting()));
    }
}
