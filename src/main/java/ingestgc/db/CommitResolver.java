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
     * The result of a committed transaction, as read back from the row that the transaction inserted into
     * {@code ingest_gc.batch}.
     *
     * @param jobs the number of jobs in each of {@code namespaceIds}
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
     * The statement that counts this resolver's committed transactions and waits for the synchronous standby to receive
     * them. PostgreSQL waits for the standby only when it commits a write, so the statement includes an UPDATE that
     * changes no value. The standby receives commits in order, so once it has this UPDATE, it also has the earlier
     * transactions.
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
     * Creates a resolver that stores the run id {@code run} in the rows that it inserts into {@code ingest_gc.batch}.
     * The resolver is thread-safe.
     */
    public CommitResolver(Database db, UUID run) {
        this.db = db;
        this.run = run;
    }

    public Database db() {
        return db;
    }

    /** Returns the run id that is stored in {@code ingest_gc.batch} for each transaction made through this resolver. */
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
     * Waits until the synchronous standby, if there is one, has received the transactions made through
     * {@link #applyOnce}. Returns totals for the transactions that the database still has, since a failover may have
     * lost some. The transactions do not wait for the standby when they commit, because they would hold their row locks
     * during the wait.
     *
     * <p>If the standby does not respond within the time set by {@code recovery-budget}, all totals are zero. Returns
     * empty if no transaction was attempted, or if the database is unavailable and has no synchronous standby.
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
     * Finds out whether the transaction identified by {@code batch} committed. Returns the row that the transaction
     * inserted into {@code ingest_gc.batch}, or empty if it did not commit. If this method throws, the outcome is still
     * unknown.
     *
     * <p>A plain SELECT could miss a commit that completes a moment later, so this method first tries to insert an
     * "aborted" row with the same primary key. If the transaction has already inserted its own row, this INSERT waits
     * for the transaction to end. If it has not, its own INSERT will fail on the duplicate key, so it can never commit.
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

    /**
     * Returns a statement that inserts a "committed" row into {@code ingest_gc.batch}, as each transaction passed to
     * {@link #applyOnce} must do. Use the statement in a transaction that neither deletes nor restores jobs, such as
     * one that corrects a namespace's job count.
     */
    public static Sql recordCommit(UUID batch, UUID run) {
        return Sql.of(record(batch, run, "committed"));
    }

    private static InsertOnDuplicateStep<?> record(UUID batch, UUID run, String outcome) {
        return insertInto(BATCH, BATCH.ID, BATCH.RUN_ID, BATCH.OUTCOME).values(batch, run, outcome);
    }
}
