package ingestgc.webhook;

import static ingestgc.db.TransactionProfile.BRIEF;

import ingestgc.db.Database;
import ingestgc.db.Sql;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;

/** Stores the attempts that have ended, and what they say of their endpoints, in one transaction. */
final class Settlements {
    /**
     * A success ends its delivery however late it comes. If its job was restored or erased meanwhile, it keeps that
     * reason, which bars a replay.
     */
    private static final String STORE_SUCCESSES = """
            with settled as (
                update ingest_gc.attempt a set outcome = s.outcome, status = nullif(s.status, 0), millis = s.millis
                from {successes} s where a.delivery_id = s.id and a.number = s.number and a.millis is null returning s.*)
            update ingest_gc.delivery d
            set state = s.state, claim = null, ready = false, finished_at = now(), task_run = nullif(s.run, ''),
                reason = case when d.state in ('cancelled', 'delivered', 'handed-over') then nullif(d.reason, {deleted}) end
            from settled s where d.id = s.id
            """;

    /**
     * A failure applies only while its own claim stands. An attempt is settled once, so repeating this after a lost
     * COMMIT counts nothing against an endpoint twice. It returns the indexes of those that it settled.
     */
    private static final String STORE_FAILURES = """
            with settled as (
                update ingest_gc.attempt a set outcome = s.outcome, status = nullif(s.status, 0), millis = s.millis
                from {failures} s where a.delivery_id = s.id and a.number = s.number and a.millis is null returning s.*),
            deliveries as (
                update ingest_gc.delivery d
                set state = s.state, reason = s.reason, claim = null, due_at = now() + s.retry_in,
                    ready = s.uncounted and s.retry_in = '0', uncounted_attempts = d.uncounted_attempts + s.uncounted::int
                from settled s where d.id = s.id and d.claim = s.token)
            select index from settled
            """;

    /** A settlement as the statements see it. The id is the delivery's, and the run is that of a hand-over. */
    private record Row(
            int index,
            long id,
            int number,
            UUID token,
            long millis,
            String outcome,
            int status,
            DeliveryState state,
            String reason,
            Duration retryIn,
            boolean uncounted,
            String run) {
        static Row of(int index, Settlement one) {
            Claim claim = one.attempt().claim();
            String run = one.attempt().outcome() instanceof Outcome.HandedOver accepted ? accepted.run() : "";
            return new Row(
                    index,
                    claim.delivery(),
                    claim.attempt(),
                    claim.token(),
                    one.attempt().took().toMillis(),
                    one.outcome(),
                    one.status(),
                    one.state(),
                    one.reason(),
                    one.retryIn(),
                    one.uncounted(),
                    run);
        }
    }

    private Settlements() {}

    static void store(Database db, List<Settlement> all, WebhookSettings settings) {
        List<Row> undone = new ArrayList<>();
        List<Row> successes = new ArrayList<>();
        List<Row> failures = new ArrayList<>();
        for (int i = 0; i < all.size(); i++) {
            Settlement one = all.get(i);
            (one.undoesClaim() ? undone : one.attempt().outcome().isSuccess() ? successes : failures)
                    .add(Row.of(i, one));
        }
        db.transaction(BRIEF, tx -> {
            List<Integer> counted =
                    new ArrayList<>(successes.stream().map(Row::index).toList());
            if (!undone.isEmpty()) {
                Claims.undo(Sql.table(Row.class, undone)).run(tx);
            }
            if (!successes.isEmpty()) {
                Sql.of(STORE_SUCCESSES)
                        .with("successes", Sql.table(Row.class, successes))
                        .with("deleted", UnusableEndpoints.DELETED)
                        .run(tx);
            }
            if (!failures.isEmpty()) {
                counted.addAll(Sql.of(STORE_FAILURES)
                        .with("failures", Sql.table(Row.class, failures))
                        .list(tx, Integer.class));
            }
            return EndpointHealth.update(counted.stream().map(all::get).toList(), settings)
                    .run(tx);
        });
    }
}
