package ingestgc.db;

import static ingestgc.db.Tables.BATCH;
import static ingestgc.db.TransactionProfile.BRIEF;
import static org.jooq.impl.DSL.insertInto;
import static org.jooq.impl.DSL.select;

import ingestgc.time.Durations;
import java.time.Duration;
import java.util.ArrayDeque;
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
    public record Recorded(List<String> namespaceIds, List<Integer> jobs, long queued) {}

    private CommitResolver() {}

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
    public static <T> T once(Database db, UUID run, Function<UUID, T> change, Function<Recorded, T> fromRecord) {
        Deque<UUID> attempts = new ArrayDeque<>();
        Supplier<Optional<T>> resolveLast = () -> Optional.ofNullable(attempts.peek())
                .flatMap(last -> db.pool().transaction(BRIEF, tx -> resolve(tx, last, run)))
                .map(fromRecord);
        try {
            return db.recovery()
                    .call(() -> resolveLast.get().orElseGet(() -> {
                        attempts.push(UUID.randomUUID());
                        return change.apply(attempts.element());
                    }));
        } catch (DatabaseException e) {
            return (e.isStatementFailure() ? db.recovery().call(resolveLast) : Optional.<T>empty())
                    .orElseThrow(() -> e);
        }
    }

    /**
     * Finds out whether a batch committed, by inserting an "aborted" record under its id. The INSERT waits for the old
     * transaction if that has written its own record, and otherwise makes it fail. A plain SELECT could miss a commit
     * that lands a moment later. An error here means that the outcome is still unknown.
     */
    private static Optional<Recorded> resolve(Transaction tx, UUID batch, UUID run) {
        try {
            return Sql.of(record(batch, run, "aborted").onConflictDoNothing())
                    .then(select(BATCH.NAMESPACE_IDS, BATCH.JOBS, BATCH.QUEUED)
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
