package ingestgc.sweep;

import static ingestgc.db.ServerTime.NOW;
import static ingestgc.db.Tables.REJECTED;
import static org.jooq.impl.DSL.deleteFrom;
import static org.jooq.impl.DSL.insertInto;
import static org.jooq.impl.DSL.select;
import static org.jooq.impl.DSL.selectOne;

import ingestgc.batch.Candidate;
import ingestgc.db.AdaptiveSteps;
import ingestgc.db.Chunks;
import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import ingestgc.host.HostTables;
import java.time.Instant;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.slf4j.LoggerFactory;

/**
 * Reads and writes {@code ingest_gc.rejected}, the table of jobs whose deletion failed even in a batch of their own.
 * The {@code explain} command shows the stored error, and later runs try these jobs last.
 */
public final class Rejections {
    public record Rejection(Instant at, String error) {}

    private Rejections() {}

    static boolean exist(SqlExecutor db) {
        return Sql.of(selectOne().from(REJECTED).limit(1)).run(db) > 0;
    }

    /**
     * Returns the elements of {@code jobs} whose deletion has failed before, ordered by the time of their latest
     * failure, oldest first.
     */
    static List<Candidate> among(SqlExecutor db, List<Candidate> jobs) {
        record Tried(String jobId, Instant at) {}
        Map<String, Instant> tried = new HashMap<>();
        Chunks.each(
                jobs.stream().map(Candidate::id),
                10_000,
                ids -> Sql.of(select(REJECTED.JOB_ID, REJECTED.AT)
                                .from(REJECTED)
                                .where(Sql.among(REJECTED.JOB_ID, ids)))
                        .list(db, Tried.class)
                        .forEach(one -> tried.put(one.jobId(), one.at())));
        return jobs.stream()
                .filter(job -> tried.containsKey(job.id()))
                .sorted(Comparator.comparing(job -> tried.getOrDefault(job.id(), Instant.EPOCH)))
                .toList();
    }

    public static Optional<Rejection> of(SqlExecutor db, String job) {
        return Sql.of(select(REJECTED.AT, REJECTED.ERROR).from(REJECTED).where(REJECTED.JOB_ID.eq(job)))
                .first(db, Rejection.class);
    }

    /**
     * Stores the error with which the deletion of {@code job} failed. This write is not retried if it fails, because
     * the job's failure is already in the log and in the run's report.
     */
    static void store(Database db, String job, String error) {
        try {
            Sql.of(insertInto(REJECTED, REJECTED.JOB_ID, REJECTED.ERROR)
                            .values(job, error)
                            .onConflict(REJECTED.JOB_ID)
                            .doUpdate()
                            .set(REJECTED.ERROR, error)
                            .set(REJECTED.AT, NOW))
                    .run(db.pool().withoutRetries());
        } catch (DatabaseException e) {
            LoggerFactory.getLogger(Rejections.class)
                    .warn("could not record the failed job in the database: {}", e.getMessage());
        }
    }

    /**
     * Returns the ids of the jobs in {@code namespaces} that a run has tried and failed to delete, as recorded in
     * {@code ingest_gc.rejected}.
     */
    public static List<String> jobsOf(SqlExecutor db, List<String> namespaces) {
        return Sql.of("""
                select job_id from ingest_gc.rejected,
                     lateral (select "namespaceId" from public.ingest_job j where {job} offset 0) j
                where "namespaceId" in (select unnest({namespaces}))""")
                .with("job", HostTables.jobWithId("rejected.job_id"))
                .with("namespaces", namespaces)
                .list(db, String.class);
    }

    public static Sql forget(List<String> jobs) {
        return Sql.of(deleteFrom(REJECTED).where(Sql.among(REJECTED.JOB_ID, jobs)));
    }

    /**
     * Returns a statement that deletes the records of failed deletions for jobs that no longer exist. The caller sets
     * the placeholder {@code limit} to the maximum number of rows to delete.
     */
    public static Sql forgetDeletedJobs() {
        return AdaptiveSteps.deleting(
                REJECTED, HostTables.jobExists("rejected.job_id").not());
    }
}
