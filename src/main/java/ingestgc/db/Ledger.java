package ingestgc.db;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.function.Function;

/** Makes a change to the host's tables exactly once, though the answer to its COMMIT may be lost. */
public final class Ledger {
    /** What a committed change recorded of itself. */
    public record Recorded(List<String> namespaceIds, List<Integer> jobs, long queued) {}

    private Ledger() {}

    /**
     * Returns the result of the one attempt that committed, or that ended with an answer.
     *
     * @param change makes one attempt, and records itself in {@code ingest_gc.batch} under the id that it is given
     * @param landed makes the result from the record, when an attempt that seemed to fail had committed
     */
    public static <T> T once(Database db, UUID run, Function<UUID, T> change, Function<Recorded, T> landed) {
        Deque<UUID> attempts = new ArrayDeque<>();
        return db.recovery()
                .call(() -> Optional.ofNullable(attempts.peek())
                        .flatMap(earlier -> db.pool().transaction(Limits.BRIEF, tx -> resolve(tx, earlier, run)))
                        .map(landed)
                        .orElseGet(() -> {
                            attempts.push(UUID.randomUUID());
                            return change.apply(attempts.element());
                        }));
    }

    /**
     * A plain SELECT could miss a commit that lands a moment later. The INSERT waits for the old transaction, and bars
     * it if it has yet to write its record. A lock timeout here means that the outcome is still unknown.
     */
    private static Optional<Recorded> resolve(Transaction tx, UUID batch, UUID run) {
        return Sql.of("""
                insert into ingest_gc.batch (id, run_id, outcome) values ({batch}, {run}, 'aborted') on conflict do nothing;
                select namespace_ids, jobs, queued from ingest_gc.batch
                where id = {batch} and outcome = 'committed'
                """).with("batch", batch).with("run", run).first(tx, Recorded.class);
    }
}
