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

/** The jobs that the server would not delete even alone, for {@code explain} and for the next run to try last. */
public final class Rejections {
    public record Rejection(Instant at, String error) {}

    private Rejections() {}

    static boolean exist(SqlExecutor db) {
        return Sql.of(selectOne().from(REJECTED).limit(1)).run(db) > 0;
    }

    /** Those of these jobs that have one, in the order of their last tries. */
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

    /** It tries only once, since the log and the report have the failure anyway. */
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
            LoggerFactory.getLogger(Rejections.class).warn("that failure was not stored: {}", e.getMessage());
        }
    }

    /** The ids of those that are in these namespaces. */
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

    /** A step that drops at most {@code limit} rejections of jobs that no longer exist. */
    public static Sql forgetDeletedJobs() {
        return AdaptiveSteps.deleting(
                REJECTED, HostTables.jobExists("rejected.job_id").not());
    }
}
