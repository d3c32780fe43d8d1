package ingestgc.sweep;

import static ingestgc.db.Tables.REJECTED;
import static org.jooq.impl.DSL.select;

import ingestgc.db.AdaptiveSteps;
import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.Session;
import ingestgc.db.Sql;
import ingestgc.db.TransactionProfile;
import ingestgc.host.HostTables;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.jooq.impl.SQLDataType;
import org.slf4j.LoggerFactory;

/** The jobs that the server would not delete, for {@code explain} and for the next run to try last. */
public final class Rejections {
    public record Rejection(Instant at, String error) {}

    private Rejections() {}

    static Set<String> recent(Session db) {
        return Set.copyOf(
                Sql.of(select(REJECTED.JOB_ID).from(REJECTED).limit(50_000)).list(db, String.class));
    }

    public static Optional<Rejection> of(Session db, String job) {
        return Sql.of(select(REJECTED.AT, REJECTED.ERROR).from(REJECTED).where(REJECTED.JOB_ID.eq(job)))
                .first(db, Rejection.class);
    }

    /** Stores the failure. It tries only once, since the log and the report have the failure anyway. */
    static void note(Database db, List<Candidate> jobs, DatabaseException error) {
        Sql note = Sql.of("""
                insert into ingest_gc.rejected (job_id, error) select unnest({jobs}), left({error}, 500)
                on conflict (job_id) do update set error = excluded.error, at = now()
                """)
                .with("jobs", jobs, SQLDataType.CLOB, Candidate::id)
                .with("error", String.valueOf(error.getMessage()));
        try {
            db.pool().transaction(TransactionProfile.BRIEF, note::run);
        } catch (DatabaseException e) {
            LoggerFactory.getLogger(Rejections.class).warn("that failure was not stored: {}", e.getMessage());
        }
    }

    /** A step that drops at most {@code most} rejections of jobs that no longer exist. */
    public static Sql forgetDeletedJobs() {
        return AdaptiveSteps.deleting(
                REJECTED, HostTables.jobExists("rejected.job_id").not());
    }
}
