package ingestgc.webhook;

import ingestgc.db.Database;
import ingestgc.db.Sql;
import ingestgc.db.TransactionProfile;
import ingestgc.time.Durations;
import ingestgc.webhook.Outcome.Deferred;
import ingestgc.webhook.Outcome.Delivered;
import ingestgc.webhook.Outcome.Failed;
import ingestgc.webhook.Outcome.HandedOver;
import ingestgc.webhook.Outcome.Rejected;
import ingestgc.webhook.Outcome.Throttled;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.jooq.impl.SQLDataType;

/**
 * What an attempt means for its delivery.
 *
 * @param outcome the attempt's stored outcome
 * @param state the delivery's next state
 * @param retryIn the wait until a pending delivery is due again
 * @param uncounted whether the attempt does not count towards {@code webhook-max-attempts}
 */
record Settlement(
        Attempt attempt,
        String outcome,
        int status,
        DeliveryState state,
        String reason,
        Duration retryIn,
        boolean uncounted) {

    /** An endpoint that asks us to slow down gets at least this long. */
    private static final Duration SHORTEST_THROTTLE = Duration.ofSeconds(1);

    /** A success ends its delivery however late it comes. */
    private static final String STORE_SUCCESSES = """
            with settled as (
                update ingest_gc.attempt a set outcome = {state}, status = nullif(s.status, 0), millis = s.millis
                from unnest({ids}, {numbers}, {statuses}, {millis}) s (id, number, status, millis)
                where a.delivery_id = s.id and a.number = s.number and a.millis is null returning s.id)
            update ingest_gc.delivery
            set state = {state}, reason = null, claim = null, ready = false, finished_at = now(),
                task_run = case when {runs} <> '{}' then ({runs})[array_position({ids}, id)] end
            where id = any(array(select id from settled))
            """;

    /**
     * A failure applies only while its own claim stands. An attempt is settled once, so repeating this after a lost
     * COMMIT counts nothing against an endpoint twice. It returns the places of those that it settled.
     */
    private static final String STORE_FAILURES = """
            with settled as (
                update ingest_gc.attempt a set outcome = s.outcome, status = nullif(s.status, 0), millis = s.millis
                from unnest({ids}, {numbers}, {statuses}, {millis}, {tokens}, {outcomes}, {states}, {reasons}, {waits}, {free})
                     with ordinality s (id, number, status, millis, token, outcome, state, reason, wait, free, place)
                where a.delivery_id = s.id and a.number = s.number and a.millis is null returning s.*),
            deliveries as (
                update ingest_gc.delivery d
                set state = s.state, reason = s.reason, claim = null, due_at = now() + s.wait,
                    ready = s.free and s.wait = '0', forgiven = d.forgiven + s.free::int
                from settled s where d.id = s.id and d.claim = s.token)
            select place - 1 from settled
            """;

    static Settlement of(Attempt attempt, WebhookSettings settings) {
        Outcome outcome = attempt.outcome();
        Claim claim = attempt.claim();
        Duration none = Duration.ZERO;
        DeliveryState afterFailure =
                claim.used() < settings.maxAttempts() ? DeliveryState.PENDING : DeliveryState.PARKED;
        if (outcome instanceof Delivered delivered) {
            return new Settlement(attempt, "delivered", delivered.status(), DeliveryState.DELIVERED, "", none, false);
        } else if (outcome instanceof HandedOver) {
            return new Settlement(attempt, "handed-over", 0, DeliveryState.HANDED_OVER, "", none, false);
        } else if (outcome instanceof Rejected rejected) {
            return new Settlement(
                    attempt, "rejected", rejected.status(), DeliveryState.PARKED, rejected.reason(), none, false);
        } else if (outcome instanceof Failed failed) {
            Duration wait = Durations.max(settings.backoff().after(claim.used()), settings.capped(failed.retryAfter()));
            return new Settlement(attempt, "failed", failed.status(), afterFailure, failed.reason(), wait, false);
        } else if (outcome instanceof Throttled throttled) {
            // A probe goes to an endpoint that has stopped accepting anything, so that attempt counts.
            return new Settlement(
                    attempt,
                    "failed",
                    throttled.status(),
                    claim.probe() ? afterFailure : DeliveryState.PENDING,
                    "HTTP " + throttled.status(),
                    Durations.max(SHORTEST_THROTTLE, settings.capped(throttled.retryAfter())),
                    !claim.probe());
        } else if (outcome instanceof Deferred deferred) {
            return new Settlement(attempt, "", 0, DeliveryState.PENDING, deferred.reason(), none, true);
        }
        boolean stale = outcome instanceof Outcome.Stale;
        boolean uncounted = stale || settings.handover().isPresent();
        return new Settlement(
                attempt,
                "unknown",
                0,
                uncounted ? DeliveryState.PENDING : afterFailure,
                stale ? "the receiver had closed the connection" : "stopped before the answer came",
                none,
                uncounted);
    }

    Claim claim() {
        return attempt.claim();
    }

    boolean isDeferred() {
        return attempt.outcome() instanceof Deferred;
    }

    /** Stores them all, and what they say of their endpoints, in one transaction. */
    static void store(Database db, List<Settlement> all, WebhookSettings settings) {

        List<Settlement> deferred = all.stream().filter(Settlement::isDeferred).toList();
        List<Settlement> successes =
                all.stream().filter(one -> one.attempt.outcome().isSuccess()).toList();
        List<Settlement> failures = all.stream()
                .filter(one -> !one.isDeferred() && !one.attempt.outcome().isSuccess())
                .toList();
        db.transaction(TransactionProfile.BRIEF, tx -> {
            List<Settlement> fresh = new ArrayList<>(successes);
            if (!deferred.isEmpty()) {
                Claims.undo(fenced(
                                Sql.of("select * from unnest({ids}, {tokens}, {reasons}) c (id, token, reason)"),
                                deferred))
                        .run(tx);
            }
            if (!successes.isEmpty()) {
                storeSuccesses(successes).run(tx);
            }
            if (!failures.isEmpty()) {
                storeFailures(failures).list(tx, Integer.class).forEach(place -> fresh.add(failures.get(place)));
            }
            return EndpointHealth.update(fresh, settings).run(tx);
        });
    }

    /** They are all of one kind, since a dispatcher has one sender. */
    private static Sql storeSuccesses(List<Settlement> all) {
        return attempts(STORE_SUCCESSES, all)
                .with("state", all.get(0).state())
                .with(
                        "runs",
                        all.stream()
                                .map(one -> one.attempt.outcome())
                                .filter(HandedOver.class::isInstance)
                                .map(outcome -> ((HandedOver) outcome).run())
                                .toList());
    }

    private static Sql storeFailures(List<Settlement> all) {
        return fenced(attempts(STORE_FAILURES, all), all)
                .with("outcomes", all, SQLDataType.CLOB, Settlement::outcome)
                .with("states", all, SQLDataType.CLOB, Settlement::state)
                .with("waits", all, SQLDataType.INTERVAL, Settlement::retryIn)
                .with("free", all, SQLDataType.BOOLEAN, Settlement::uncounted);
    }

    private static Sql attempts(String sql, List<Settlement> all) {
        return Sql.of(sql)
                .with("ids", all, SQLDataType.BIGINT, one -> one.claim().delivery())
                .with("numbers", all, SQLDataType.INTEGER, one -> one.claim().attempt())
                .with("statuses", all, SQLDataType.INTEGER, Settlement::status)
                .with(
                        "millis",
                        all,
                        SQLDataType.BIGINT,
                        one -> one.attempt.took().toMillis());
    }

    private static Sql fenced(Sql sql, List<Settlement> all) {
        return sql.with("ids", all, SQLDataType.BIGINT, one -> one.claim().delivery())
                .with("tokens", all, SQLDataType.UUID, one -> one.claim().token())
                .with("reasons", all, SQLDataType.CLOB, Settlement::reason);
    }
}
