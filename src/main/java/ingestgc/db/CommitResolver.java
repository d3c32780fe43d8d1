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
 * Applies a change to Agentset's tables exactly once, even if the connection is lost during the COMMIT. Each change
 * inserts a row into {@code ingest_gc.batch} in the same transaction. After an error, that row shows whether the change
 * was committed.
 */
public final class CommitResolver {
    /**
     * A summary of what one committed transaction changed. Each transaction saves its summary in
     * {@code ingest_gc.batch}, so the result is still known if the server's response is lost.
     *
     * @param jobs the number of jobs deleted or restored in each namespace, in the order of {@code namespaceIds}
     * @param queued the number of webhook deliveries that the transaction queued
     */
    public record Recorded(List<String> namespaceIds, List<Integer> jobs, List<String> restoredJobs, long queued) {}

    /**
     * The totals for the transactions that {@link #confirm} found to be durable, meaning committed and received by the
     * synchronous standby if there is one.
     *
     * @param changes the number of those transactions
     * @param jobs the number of jobs that they deleted or restored
     * @param queued the number of webhook deliveries that they queued
     * @param doubt the explanation to show the user if some committed transactions were not found to be durable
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
     * The statement that confirms that earlier changes to Agentset's tables will survive a failover. It counts the
     * changes that committed, and waits for the synchronous standby to receive them.
     *
     * <p>PostgreSQL waits for the standby only when committing a write. The statement therefore includes an UPDATE that
     * changes no value. Commits are replicated in order, so the earlier changes reach the standby before the UPDATE
     * does.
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

    /**
     * Creates a thread-safe object that applies database changes exactly once, even if the connection is lost during a
     * COMMIT.
     *
     * @param run the id of the ingest-gc run that makes the changes; the id is stored with each transaction's outcome
     */
    public CommitResolver(Database db, UUID run) {
        this.db = db;
        this.run = run;
    }

    public Database db() {
        return db;
    }

    /** Returns the id of the ingest-gc run that is making the database changes. */
    public UUID run() {
        return run;
    }

    /**
     * Returns a statement that deletes a limited number of rows from {@code ingest_gc.batch}, the table that records
     * which transactions committed. A row is deleted once it is older than {@code history} and at least a day old.
     * Recent rows are needed to find out whether an interrupted COMMIT succeeded.
     */
    public static Sql prune(Duration history) {
        return AdaptiveSteps.deleting(BATCH, BATCH.AT.lt(ServerTime.ago(Durations.max(Duration.ofDays(1), history))));
    }

    /**
     * Applies a database change exactly once and returns its result, retrying after outages and lock timeouts. An
     * attempt that reports an error may still have committed, because its COMMIT is sent together with its other
     * statements. Before each retry, this method therefore checks whether the previous attempt committed.
     *
     * @param change makes one attempt, in a transaction that must also insert a row with the given id into
     *     {@code ingest_gc.batch}
     * @param fromRecord builds the result from that row if an attempt reported an error but had committed
     */
    public <T> T applyOnce(Function<UUID, T> change, Function<Recorded, T> fromRecord) {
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
     * Confirms that the changes made with {@link #applyOnce} are durable, and returns how many jobs and webhook
     * deliveries they cover. Changes that were lost in a failover are not counted.
     *
     * <p>This method waits for the synchronous standby, if there is one, to receive the changes. The changes do not
     * wait when they commit, because they would hold their row locks during the wait.
     *
     * <p>There are three special cases:
     *
     * <ul>
     *   <li>If no change was attempted, the result is empty.
     *   <li>If the database is unavailable and has no synchronous standby, the result is empty.
     *   <li>If the standby does not respond within {@code recovery-budget}, the result reports zero changes.
     * </ul>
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
     * Finds out whether an earlier, interrupted transaction committed. Returns a summary of its changes, or empty if it
     * did not commit. If this method throws, the outcome is still unknown.
     *
     * @param tx a new transaction in which to run the check
     * @param batch the id of the interrupted transaction's row in {@code ingest_gc.batch}
     */
    private static Optional<Recorded> resolve(Transaction tx, UUID batch, UUID run) {
        // The interrupted transaction may still be running, so a plain SELECT could miss its commit. Inserting an
        // "aborted" row with the same id settles the outcome first:
        // - If the interrupted transaction has already inserted its row, this INSERT waits for that transaction to end.
        // - Otherwise, the "aborted" row takes the id. The interrupted transaction will then fail on the duplicate key.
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

    /**
     * Returns a statement that records a transaction as committed in {@code ingest_gc.batch}. After a lost connection,
     * {@link #applyOnce} looks for this record to decide whether to retry the transaction.
     *
     * <p>The statement records no job counts, so it suits changes such as correcting a counter. Transactions that
     * delete or restore jobs insert a fuller record themselves.
     */
    public static Sql recordCommit(UUID batch, UUID run) {
        return Sql.of(record(batch, run, "committed"));
    }

    private static InsertOnDuplicateStep<?> record(UUID batch, UUID run, String outcome) {
        return insertInto(BATCH, BATCH.ID, BATCH.RUN_ID, BATCH.OUTCOME).values(batch, run, outcome);
    }
}
