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
    /** The details that a committed change stored in its row of {@code ingest_gc.batch}. */
    public record Recorded(List<String> namespaceIds, List<Integer> jobs, List<String> restoredJobs, long queued) {}

    /**
     * The number of changes that are confirmed to be durable, with the total number of their jobs and queued webhook
     * deliveries.
     *
     * @param doubt the explanation to show if fewer changes were confirmed than were committed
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
     * The statement that counts the committed changes and waits for the synchronous standby to receive them. It
     * includes a no-op UPDATE, because PostgreSQL waits for the standby only when a transaction has written something.
     * Once the standby has this transaction, it also has all earlier commits.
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

    /** Creates a resolver that records its changes under the run id {@code run}. The resolver is thread-safe. */
    public CommitResolver(Database db, UUID run) {
        this.db = db;
        this.run = run;
    }

    public Database db() {
        return db;
    }

    /** Returns the run id under which this resolver's changes are recorded in {@code ingest_gc.batch}. */
    public UUID run() {
        return run;
    }

    /**
     * Returns a statement that deletes a limited number of the {@code ingest_gc.batch} rows older than {@code history}.
     * Rows are always kept for at least a day, because they are needed to find out whether an interrupted COMMIT
     * succeeded.
     */
    public static Sql prune(Duration history) {
        return AdaptiveSteps.deleting(BATCH, BATCH.AT.lt(ServerTime.ago(Durations.max(Duration.ofDays(1), history))));
    }

    /**
     * Applies a change exactly once and returns its result, retrying after outages and lock timeouts. The COMMIT is
     * sent together with the change, so an attempt that reports an error may still have committed. This method
     * therefore checks the outcome of a failed attempt before making another.
     *
     * @param change makes one attempt, which must insert a row into {@code ingest_gc.batch} with the given id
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
     * Waits until the synchronous standby, if there is one, has received this resolver's changes, and counts the
     * changes that the database still has. The changes themselves commit without waiting for the standby, so that they
     * do not hold row locks during the wait.
     *
     * <p>If the standby does not respond within {@code recovery-budget}, all counts are zero. Returns empty if no
     * change was attempted, or if the database is unavailable and has no synchronous standby.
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
     * Returns the record of a batch if the batch committed, or empty if it did not. If this method throws, the outcome
     * is still unknown.
     *
     * <p>The method first tries to insert an "aborted" row with the batch's id. If the batch's transaction has already
     * inserted its own row, the INSERT waits for that transaction to end. Otherwise the new row prevents the batch from
     * ever committing. A plain SELECT could miss a commit that completes a moment later.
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
     * Returns the statement that records a change as committed in {@code ingest_gc.batch}. Use it for a change that
     * neither deletes nor restores jobs, such as the correction of a counter.
     */
    public static Sql recordCommit(UUID batch, UUID run) {
        return Sql.of(record(batch, run, "committed"));
    }

    private static InsertOnDuplicateStep<?> record(UUID batch, UUID run, String outcome) {
        return insertInto(BATCH, BATCH.ID, BATCH.RUN_ID, BATCH.OUTCOME).values(batch, run, outcome);
    }
}
