package ingestgc.webhook;

import ingestgc.db.Database;
import ingestgc.db.Sql;
import ingestgc.db.TransactionProfile;
import ingestgc.time.Durations;
import ingestgc.webhook.Outcome.Delivered;
import ingestgc.webhook.Outcome.Failed;
import ingestgc.webhook.Outcome.Rejected;
import java.time.Duration;
import java.util.List;
import org.jooq.impl.SQLDataType;

/**
 * What an attempt means for its delivery.
 *
 * @param outcome the attempt's stored outcome
 * @param state the delivery's next state
 * @param retryIn the wait until a pending delivery is due again
 */
record Settlement(Attempt attempt, String outcome, int status, DeliveryState state, String reason, Duration retryIn) {

    static Settlement of(Attempt attempt, WebhookSettings settings) {
        int used = attempt.claim().used();
        DeliveryState afterFailure = used < settings.maxAttempts() ? DeliveryState.PENDING : DeliveryState.PARKED;
        if (attempt.outcome() instanceof Delivered delivered) {
            return new Settlement(attempt, "delivered", delivered.status(), DeliveryState.DELIVERED, "", Duration.ZERO);
        } else if (attempt.outcome() instanceof Rejected rejected) {
            return new Settlement(
                    attempt, "rejected", rejected.status(), DeliveryState.PARKED, rejected.reason(), Duration.ZERO);
        } else if (attempt.outcome() instanceof Failed failed) {
            Duration wait = Durations.max(settings.backoff().after(used), attempt.askedWait(settings));
            return new Settlement(attempt, "failed", failed.status(), afterFailure, failed.reason(), wait);
        }
        if (attempt.outcome() instanceof Outcome.Stale) {
            return new Settlement(
                    attempt,
                    "unknown",
                    0,
                    DeliveryState.PENDING,
                    "the receiver had closed the connection",
                    Duration.ZERO);
        }
        return new Settlement(attempt, "unknown", 0, afterFailure, "stopped before the answer came", Duration.ZERO);
    }

    /**
     * A success ends its delivery however late it comes. Anything else applies only while its own claim stands. An
     * attempt is settled once, so repeating this after a lost COMMIT counts nothing against an endpoint twice.
     */
    static void store(Database db, List<Settlement> all, WebhookSettings settings) {
        db.transaction(TransactionProfile.BRIEF, tx -> {
            List<Attempt> fresh = Sql.of("""
                    with settled as (
                        update ingest_gc.attempt a
                        set outcome = s.outcome, status = nullif(s.status, 0), millis = s.millis
                        from unnest({ids}, {numbers}, {outcomes}, {statuses}, {millis}, {states}, {reasons}, {waits}, {stale})
                             with ordinality s (id, number, outcome, status, millis, state, reason, wait, stale, place)
                        where a.delivery_id = s.id and a.number = s.number and a.millis is null
                        returning s.*),
                    deliveries as (
                        update ingest_gc.delivery d
                        set state = s.state, reason = nullif(s.reason, ''), claim = null, due_at = now() + s.wait::interval,
                            ready = s.stale, forgiven = d.forgiven + s.stale::int,
                            finished_at = case when s.state = {delivered} then now() end
                        from (select distinct on (id) * from settled order by id, state = {delivered} desc, number desc) s
                        where d.id = s.id and case s.state when {delivered} then {mayDeliver}
                                                           else d.attempts = s.number and d.claim is not null end)
                    select place - 1 from settled order by place
                    """)
                    .with("ids", all, SQLDataType.BIGINT, s -> s.attempt.claim().delivery())
                    .with(
                            "numbers",
                            all,
                            SQLDataType.INTEGER,
                            s -> s.attempt.claim().attempt())
                    .with("outcomes", all, SQLDataType.CLOB, Settlement::outcome)
                    .with("statuses", all, SQLDataType.INTEGER, Settlement::status)
                    .with(
                            "millis",
                            all,
                            SQLDataType.BIGINT,
                            s -> s.attempt.took().toMillis())
                    .with("states", all, SQLDataType.CLOB, Settlement::state)
                    .with("reasons", all, SQLDataType.CLOB, Settlement::reason)
                    .with("waits", all, SQLDataType.CLOB, Settlement::retryIn)
                    .with("stale", all, SQLDataType.BOOLEAN, s -> s.attempt.outcome() instanceof Outcome.Stale)
                    .with("delivered", DeliveryState.DELIVERED)
                    .with("mayDeliver", DeliveryState.DELIVERED.mayEnter())
                    .list(tx, Integer.class)
                    .stream()
                    .map(place -> all.get(place).attempt)
                    .toList();
            Endpoints.note(tx, fresh, settings);
            return fresh;
        });
    }
}
