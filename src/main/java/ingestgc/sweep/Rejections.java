package ingestgc.sweep;

import static ingestgc.db.ServerTime.NOW;
import static ingestgc.db.Tables.REJECTED;
import static java.util.stream.Collectors.toMap;
import static org.jooq.impl.DSL.deleteFrom;
import static org.jooq.impl.DSL.insertInto;
import static org.jooq.impl.DSL.select;

import ingestgc.db.AdaptiveSteps;
import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import ingestgc.host.HostTables;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;
import org.slf4j.LoggerFactory;

/** The jobs that the server would not delete even alone, for {@code explain} and for the next run to try last. */
public final class Rejections {
    public record Rejection(Instant at, String error) {}

    private Rejections() {}

    /** The ids of up to 50,000 of them, each with its rank by the time of its last try. */
    static Map<String, Integer> oldestFirst(SqlExecutor db) {
        List<String> ids = Sql.of(select(REJECTED.JOB_ID)
                        .from(REJECTED)
                        .orderBy(REJECTED.AT)
                        .limit(50_000))
                .list(db, String.class);
        return IntStream.range(0, ids.size()).boxed().collect(toMap(ids::get, rank -> rank));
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
                select job_id from ingest_gc.rejected, lateral (select "namespaceId" from public.ingest_job j where {job} offset 0) j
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
