package ingestgc.sweep;

import static ingestgc.db.ServerTime.NOW;
import static ingestgc.db.Tables.REJECTED;
import static org.jooq.impl.DSL.deleteFrom;
import static org.jooq.impl.DSL.field;
import static org.jooq.impl.DSL.insertInto;
import static org.jooq.impl.DSL.select;
import static org.jooq.impl.DSL.val;

import ingestgc.db.AdaptiveSteps;
import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import ingestgc.host.HostTables;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.jooq.Field;
import org.jooq.impl.DSL;
import org.slf4j.LoggerFactory;

/** The jobs that the server would not delete, for {@code explain} and for the next run to try last. */
public final class Rejections {
    public record Rejection(Instant at, String error) {}

    private Rejections() {}

    /** Up to 50,000 of them, in no order. */
    static Set<String> jobIds(SqlExecutor db) {
        return Set.copyOf(
                Sql.of(select(REJECTED.JOB_ID).from(REJECTED).limit(50_000)).list(db, String.class));
    }

    public static Optional<Rejection> of(SqlExecutor db, String job) {
        return Sql.of(select(REJECTED.AT, REJECTED.ERROR).from(REJECTED).where(REJECTED.JOB_ID.eq(job)))
                .first(db, Rejection.class);
    }

    /** It tries only once, since the log and the report have the failure anyway. */
    static void store(Database db, List<Candidate> jobs, DatabaseException error) {
        Field<String> message = DSL.left(error.getMessage(), 500);
        Field<String> ids = field(
                "unnest({0})",
                String.class, val(jobs.stream().map(Candidate::id).toArray(String[]::new)));
        try {
            Sql.of(insertInto(REJECTED, REJECTED.JOB_ID, REJECTED.ERROR)
                            .select(select(ids, message))
                            .onConflict(REJECTED.JOB_ID)
                            .doUpdate()
                            .set(REJECTED.ERROR, message)
                            .set(REJECTED.AT, NOW))
                    .run(db.pool().withoutRetries());
        } catch (DatabaseException e) {
            LoggerFactory.getLogger(Rejections.class).warn("that failure was not stored: {}", e.getMessage());
        }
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
