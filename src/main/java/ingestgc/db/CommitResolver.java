package ingestgc.db;

import static ingestgc.db.Tables.BATCH;
import static ingestgc.db.TransactionProfile.BRIEF;
import static org.jooq.impl.DSL.insertInto;
import static org.jooq.impl.DSL.select;

import ingestgc.time.Durations;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jooq.InsertOnDuplicateStep;

/**
 * Makes a change to Agentset's tables exactly once, even if the connection is lost before the answer to its COMMIT.
 * Each change inserts a record into {@code ingest_gc.batch}, and that record tells whether it committed.
 */
public final class CommitResolver {
    /** What a committed change recorded of itself. */
    public record Recorded(List<String> namespaceIds, List<Integer> jobs, List<String> restoredJobs, long queued) {}

    /**
     * The changes that the database is known to keep, with their jobs and webhook deliveries.
     *
     * @param doubt why those may be fewer than had committed
     */
    public record Confirmed(long changes, long jobs, long queued, String doubt) {
        private Confirmed plus(Confirmed more) {
            return new Confirmed(changes + more.changes, jobs + more.jobs, queued + more.queued, doubt);
        }
    }

    private static final String LOST = "the database no longer has them, as after a failover";

    private static final Sql WAITS_FOR_STANDBY = Sql.of("""
            select current_setting('synchronous_standby_names') <> ''
               and current_setting('synchronous_commit') <> 'local'""");

    /**
     * Only a transaction that writes waits for the standby, which then has everything that was committed before it too.
     */
    private static final String CONFIRM = """
            with found as (select * from ingest_gc.batch where {attempts} and outcome = 'committed'),
            written as (update ingest_gc.batch set at = at where id = (select id from found limit 1))
            select count(*) as changes, coalesce(sum((select sum(count) from unnest(jobs) count)), 0)::bigint as jobs,
                   coalesce(sum(queued), 0) as queued, '' as doubt
            from found""";

    private final Database db;
    private final UUID run;
    private final List<UUID> allAttempts = new ArrayList<>();
    private boolean hasStandby;

    /** Threads may share it. */
    public CommitResolver(Database db, UUID run) {
        this.db = db;
        this.run = run;
    }

    public Database db() {
        return db;
    }

    /** The id that its changes are recorded under. */
    public UUID run() {
        return run;
    }

    /** A step of maintenance. A batch's record is what resolves a lost COMMIT, so it is kept for at least a day. */
    public static Sql prune(Duration history) {
        return AdaptiveSteps.deleting(BATCH, BATCH.AT.lt(ServerTime.ago(Durations.max(Duration.ofDays(1), history))));
    }

    /**
     * Returns the result of the one attempt that committed, and retries through outages and locked tables. COMMIT
     * travels with the change, so after any error it asks the server whether the attempt committed all the same.
     *
     * @param change makes one attempt, and records itself in {@code ingest_gc.batch} under the id that it is given
     * @param fromRecord makes the result from the record, when an attempt that seemed to fail had committed
     */
    public <T> T once(Function<UUID, T> change, Function<Recorded, T> fromRecord) {
        Deque<UUID> attempts = new ArrayDeque<>();
        Supplier<Optional<T>> resolveLast = () -> Optional.ofNullable(attempts.peek())
                .flatMap(last -> db.pool().transaction(BRIEF, tx -> resolve(tx, last, run)))
                .map(fromRecord);
        try {
            return db.recovery()
                    .call(() -> resolveLast.get().orElseGet(() -> {
                        attempts.push(nextAttempt());
                        return change.apply(attempts.element());
                    }));
        } catch (DatabaseException e) {
            return (e.isStatementFailure() ? db.recovery().call(resolveLast) : Optional.<T>empty())
                    .orElseThrow(() -> e);
        }
    }

    private synchronized UUID nextAttempt() {
        if (allAttempts.isEmpty()) {
            hasStandby = WAITS_FOR_STANDBY.one(db.pool().withoutRetries(), Boolean.class);
        }
        UUID id = UUID.randomUUID();
        allAttempts.add(id);
        return id;
    }

    /**
     * A change commits without waiting for a synchronous standby, so that it keeps no row locked meanwhile. This does
     * that waiting, and counts what the standby has. If it does not answer within the recovery budget, nothing is
     * confirmed. It is empty if there was no change, or if the database is away and has no such standby.
     */
    public synchronized Optional<Confirmed> confirm() {
        List<Confirmed> parts = new ArrayList<>();
        try {
            Chunks.each(
                    allAttempts.stream(),
                    5_000,
                    some -> parts.add(Sql.of(CONFIRM)
                            .with("attempts", Sql.among(BATCH.ID, some))
                            .one(db, Confirmed.class)));
        } catch (DatabaseException | GaveUpException e) {
            String doubt = "it is unknown whether the synchronous standby has them, so a failover may undo them: "
                    + e.getMessage();
            return hasStandby ? Optional.of(new Confirmed(0, 0, 0, doubt)) : Optional.empty();
        }
        return parts.isEmpty()
                ? Optional.empty()
                : Optional.of(parts.stream().reduce(new Confirmed(0, 0, 0, LOST), Confirmed::plus));
    }

    /**
     * Finds out whether a batch committed, by inserting an "aborted" record under its id. The INSERT waits for the old
     * transaction if that has written its own record, and otherwise makes it fail. A plain SELECT could miss a commit
     * that lands a moment later. An error here means that the outcome is still unknown.
     */
    private static Optional<Recorded> resolve(Transaction tx, UUID batch, UUID run) {
        try {
            return Sql.of(record(batch, run, "aborted").onConflictDoNothing())
                    .then(select(BATCH.NAMESPACE_IDS, BATCH.JOBS, BATCH.RESTORED_JOBS, BATCH.QUEUED)
                            .from(BATCH)
                            .where(BATCH.ID.eq(batch), BATCH.OUTCOME.eq("committed")))
                    .first(tx, Recorded.class);
        } catch (DatabaseException e) {
            throw e.isStatementFailure() ? new DatabaseException(ErrorKind.CONTENTION, e.getMessage()) : e;
        }
    }

    /** The record of a change that deletes and inserts no jobs. */
    public static Sql recordCommit(UUID batch, UUID run) {
        return Sql.of(record(batch, run, "committed"));
    }

    private static InsertOnDuplicateStep<?> record(UUID batch, UUID run, String outcome) {
        return insertInto(BATCH, BATCH.ID, BATCH.RUN_ID, BATCH.OUTCOME).values(batch, run, outcome);
    }
}
