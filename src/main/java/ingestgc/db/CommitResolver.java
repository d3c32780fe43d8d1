package ingestgc.db;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.function.Function;
import java.util.function.Supplier;

/** Makes a change to Agentset's tables exactly once, though the answer to its COMMIT may be lost. */
public final class CommitResolver {
    /** What a committed change recorded of itself. */
    public record Recorded(List<String> namespaceIds, List<Integer> jobs, long queued) {}

    private CommitResolver() {}

    /**
     * Returns the result of the one attempt that committed, and rides out outages and locked tables. COMMIT travels with
     * the change, so after any error it asks the server whether the attempt committed all the same.
     *
     * @param change makes one attempt, and records itself in {@code ingest_gc.batch} under the id that it is given
     * @param landed makes the result from the record, when an attempt that seemed to fail had committed
     */
    public static <T> T once(Database db, UUID run, Function<UUID, T> change, Function<Recorded, T> landed) {
        Deque<UUID> attempts = new ArrayDeque<>();
        Supplier<Optional<T>> resolveLast = () -> Optional.ofNullable(attempts.peek())
                .flatMap(last -> db.pool().transaction(TransactionProfile.BRIEF, tx -> resolve(tx, last, run)))
                .map(landed);
        try {
            return db.recovery()
                    .call(() -> resolveLast.get().orElseGet(() -> {
                        attempts.push(UUID.randomUUID());
                        return change.apply(attempts.element());
                    }));
        } catch (DatabaseException e) {
            boolean unknown = e.fault() == Fault.REJECTED || e.fault() == Fault.TIMEOUT;
            return (unknown ? db.recovery().call(resolveLast) : Optional.<T>empty()).orElseThrow(() -> e);
        }
    }

    /**
     * A plain SELECT could miss a commit that lands a moment later. The INSERT waits for the old transaction, and bars
     * it if it has yet to write its record. An error here means that the outcome is still unknown.
     */
    private static Optional<Recorded> resolve(Transaction tx, UUID batch, UUID run) {
        try {
            return Sql.of("""
                    insert into ingest_gc.batch (id, run_id, outcome) values ({batch}, {run}, 'aborted') on conflict do nothing;
                    select namespace_ids, jobs, queued from ingest_gc.batch
                    where id = {batch} and outcome = 'committed'
                    """).with("batch", batch).with("run", run).first(tx, Recorded.class);
        } catch (DatabaseException e) {
            throw e.fault() == Fault.TIMEOUT || e.fault() == Fault.REJECTED
                    ? new DatabaseException(Fault.CONTENTION, String.valueOf(e.getMessage()))
                    : e;
        }
    }
}
