package ingestgc.outbox;

import static ingestgc.db.TransactionProfile.BRIEF;
import static java.util.stream.Collectors.groupingBy;

import ingestgc.db.Database;
import ingestgc.db.Sql;
import ingestgc.outbox.Endpoints.Endpoint;
import ingestgc.sender.Outcome;
import ingestgc.time.Durations;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.UUID;

/**
 * Stores the results of finished webhook attempts, and updates the circuit breakers and rate limits of their endpoints,
 * in one transaction.
 */
public final class Settlements {
    /**
     * The statement that stores the results of successful webhook attempts. A success marks the delivery as finished,
     * even if this process's reservation of the delivery has expired.
     *
     * <p>An operator may undo a job's deletion, or erase the job's data, while the request is in flight. The webhook
     * must then never be sent again. The delivery's {@code cause} column records such a cancellation, and the
     * {@code replay} command skips deliveries that have a cause. This statement therefore keeps that value.
     */
    private static final String STORE_SUCCESSES = """
            with settled as (
                update ingest_gc.attempt a set outcome = s.outcome, status = nullif(s.status, 0), millis = s.millis
                from {successes} s where a.delivery_id = s.id and a.number = s.number and a.millis is null
                returning s.*)
            update ingest_gc.delivery d
            set state = s.state, claim = nullif(d.claim, s.token), ready = false, finished_at = now(),
                task_run = nullif(s.run, ''),
                cause = nullif(d.cause, {deleted}), reason = case when d.cause <> {deleted} then d.reason end
            from settled s where d.id = s.id
            """;

    /**
     * The statement that stores the results of failed webhook attempts. The {@code failures} placeholder is a table
     * with one {@link Row} for each attempt. A failure also updates the delivery, provided that the delivery is still
     * reserved for that attempt. Only a pending delivery can move to another state.
     *
     * <p>The statement may be repeated after a lost connection, but a failure must not count twice against its
     * endpoint. The statement therefore skips results that are already stored. It returns the {@code index} of each
     * newly stored result, and the caller counts only those.
     */
    private static final String STORE_FAILURES = """
            with settled as (
                update ingest_gc.attempt a set outcome = s.outcome, status = nullif(s.status, 0), millis = s.millis
                from {failures} s where a.delivery_id = s.id and a.number = s.number and a.millis is null
                returning s.*),
            deliveries as (
                update ingest_gc.delivery d
                set state = case d.state when 'pending' then s.state else d.state end,
                    reason = case d.state when 'pending' then s.reason else d.reason end,
                    claim = null, due_at = now() + s.retry_in,
                    ready = d.state = 'pending' and s.state = 'pending' and s.retry_in = '0',
                    uncounted_attempts = d.uncounted_attempts + s.uncounted::int
                from settled s where d.id = s.id and (d.claim = s.token) is true)
            select index from settled
            """;

    /**
     * The result of one attempt to send a webhook, as an input row for the SQL statements that store it.
     *
     * @param id the id of the delivery
     * @param run the id of the Agentset background task that sends the webhook, or an empty string if no task was
     *     started
     */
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
                    claim.message().attempt(),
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

    /**
     * Stores the results of the given webhook attempts, and updates the state of their endpoints.
     *
     * @return how long to wait for the rate-limited endpoints, or zero if there is no need to wait. An endpoint is
     *     ignored if its throttling will last longer than {@link EndpointState#RATE_LIMIT_WINDOW} in total.
     */
    public static Duration store(Database db, List<Settlement> all, WebhookSettings settings) {
        List<Row> undone = new ArrayList<>();
        List<Row> successes = new ArrayList<>();
        List<Row> failures = new ArrayList<>();
        for (int i = 0; i < all.size(); i++) {
            Settlement one = all.get(i);
            (one.undoesClaim() ? undone : one.attempt().outcome().isSuccess() ? successes : failures)
                    .add(Row.of(i, one));
        }
        return db.transaction(BRIEF, tx -> {
            List<Integer> counted =
                    new ArrayList<>(successes.stream().map(Row::index).toList());
            if (!undone.isEmpty()) {
                Claims.undo(Sql.table(Row.class, undone)).run(tx);
            }
            if (!failures.isEmpty()) {
                counted.addAll(Sql.of(STORE_FAILURES)
                        .with("failures", Sql.table(Row.class, failures))
                        .list(tx, Integer.class));
            }
            Sql storeSuccesses = Sql.of(STORE_SUCCESSES)
                    .with("successes", Sql.table(Row.class, successes))
                    .with("deleted", CancelCause.ENDPOINT_DELETED);
            Map<String, List<Attempt>> byEndpoint = counted.stream()
                    .sorted()
                    .map(index -> all.get(index).attempt())
                    .collect(groupingBy(attempt -> attempt.claim().endpoint()));

            // Store the successes in the same round trip that reads the endpoints' states. A healthy endpoint then
            // needs no further statement.
            List<Endpoint> changed = new ArrayList<>();
            for (Endpoint before :
                    Endpoints.lockStates(sql -> tx.execute(storeSuccesses.then(sql)), byEndpoint.keySet())) {
                EndpointState state = before.state();
                for (Attempt attempt : byEndpoint.getOrDefault(before.id(), List.of())) {
                    state = state.after(
                            attempt.outcome(), attempt.claim().endpointState().rate(), before.readAt(), settings);
                }
                if (!before.state().equals(EndpointState.HEALTHY) || !state.isHealthyAt(before.readAt())) {
                    changed.add(before.with(state));
                }
            }
            Endpoints.store(tx.andCommit(), changed);
            return changed.stream()
                    .map(one -> one.state().remainingThrottleWait(one.readAt()))
                    .reduce(Duration.ZERO, Durations::max);
        });
    }
}
