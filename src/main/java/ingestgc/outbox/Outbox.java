package ingestgc.outbox;

import static ingestgc.db.ServerTime.NOW;
import static ingestgc.db.Tables.DELIVERY;
import static ingestgc.db.Tables.ENDPOINT;
import static ingestgc.db.Tables.EVENT;
import static ingestgc.db.TransactionProfile.REPORT;
import static ingestgc.hold.HoldConditions.ON_HOLD;
import static org.jooq.impl.DSL.condition;
import static org.jooq.impl.DSL.exists;
import static org.jooq.impl.DSL.least;
import static org.jooq.impl.DSL.select;
import static org.jooq.impl.DSL.selectOne;
import static org.jooq.impl.DSL.trueCondition;
import static org.jooq.impl.DSL.update;

import ingestgc.db.AdaptiveSteps;
import ingestgc.db.Database;
import ingestgc.db.Retention;
import ingestgc.db.ServerTime;
import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import ingestgc.time.Durations;
import java.time.Instant;
import java.util.Map;
import java.util.Optional;
import org.jooq.Condition;
import org.jooq.Field;
import org.jooq.Query;
import org.jooq.Record1;
import org.jooq.Select;
import org.jooq.impl.DSL;

/**
 * SQL statements that cancel, replay and prune the webhook deliveries in the outbox. Events are added to the outbox by
 * {@code sql/collect.sql}.
 */
public final class Outbox {
    /**
     * An SQL condition that matches the finished deliveries to keep after their retention period. A delivery is kept in
     * three cases:
     *
     * <ul>
     *   <li>Its endpoint was deleted, but may still be restored.
     *   <li>An operator has placed a hold on the job's data.
     *   <li>The job is still in the history of deleted jobs. The delivery is needed to show whether the customer was
     *       notified.
     * </ul>
     *
     * <p>The {@code listed} placeholder is a condition on {@code collected_job}, the history table. The third case
     * applies only to jobs that match this condition.
     */
    private static final String OUTLASTS_HISTORY = """
            (({revivable} or (
                select exists (select from ingest_gc.collected_job where job_id = e.job_id and {listed} offset 0)
                       or {held}
                from ingest_gc.event e where e.id = event_id)) is true)""";

    private Outbox() {}

    /**
     * Returns statements that permanently cancel the unsent webhooks of the given jobs. The bodies of all the jobs'
     * webhooks are erased, unless an operator has placed a hold on the data.
     *
     * <p>The statements also prevent {@link #replay} from resending any of the jobs' webhooks.
     *
     * @param jobs an array of job ids
     */
    public static Sql cancelAndErase(Object jobs, CancelCause cause) {
        Sql theirs = Sql.of(
                        "event_id = any(array(select id from ingest_gc.event where job_id = any({jobs}) and {which}))")
                .with("jobs", jobs);
        // The first statement waits for the row locks of any replay in progress. The second statement therefore also
        // cancels the deliveries that the replay has queued.
        return Sql.of("update ingest_gc.event e set body = case when {held} then body end where job_id = any({jobs})")
                .with("held", ON_HOLD.row("e"))
                .with("jobs", jobs)
                .then(DeliveryState.CANCELLED.enter(
                        theirs.with("which", trueCondition()).asCondition(), cause.columns()))
                // A replay could resend a sent webhook whose body is kept. Replays skip deliveries that have a cause,
                // so store the cause on the sent deliveries too.
                .then(update(DELIVERY)
                        .set(cause.columns())
                        .where(
                                theirs.with("which", Sql.of("(body is not null) is true"))
                                        .asCondition(),
                                Sql.filterOnly(
                                        DeliveryState.isAnyOf(DeliveryState.DELIVERED, DeliveryState.HANDED_OVER))));
    }

    /**
     * Returns a statement for {@link AdaptiveSteps#drainOldestFirst} that deletes finished deliveries whose retention
     * period has expired. It also deletes their attempts, and any event that is left without a delivery.
     *
     * <p>A delivery is kept while its job is in the history of deleted jobs, so prune that history first.
     * {@link #OUTLASTS_HISTORY} lists the other exceptions.
     *
     * <p>The statement must not run concurrently with itself. If two transactions each deleted one of an event's last
     * two deliveries, each would still see the other delivery, and neither would delete the event.
     */
    public static Sql prune(Retention history) {
        return Sql.of("""
                with due as materialized (
                    select id, at, (select {kept} from ingest_gc.delivery where id = oldest.id) as kept
                    from (select id, {dueBy} as at from ingest_gc.delivery where {ended} and {dueBy} >= {from}
                          order by {dueBy} offset {skip} limit {limit}) oldest),
                old as (
                    delete from ingest_gc.delivery
                    where id = any(array(select id from due where not kept)) and finished_at is not null
                    returning id, event_id),
                attempts as (delete from ingest_gc.attempt where delivery_id = any(array(select id from old))),
                events as (
                    delete from ingest_gc.event e where id = any(array(select event_id from old)) and not exists (
                        select from ingest_gc.delivery
                        where event_id = e.id and id not in (select id from old) offset 0))
                select at, kept from due
                """)
                .with("ended", history.hasExpired("finished_at"))
                .with("dueBy", history.expiryOrder("finished_at"))
                .with("kept", outlastsHistory(Sql.of("true")));
    }

    /**
     * Returns a query that counts the deliveries that {@link #prune} would delete. A delivery is kept while its job is
     * in the history of deleted jobs. The count therefore assumes that expired jobs are removed from the history first.
     *
     * @param expired a condition that matches the deliveries whose retention period has ended
     * @param history how long a deleted job stays in the history
     */
    public static Sql countPrunable(Condition expired, Retention history) {
        Sql listed = Sql.of("(restorable_until > now() or not ({ended})) is true")
                .with("ended", history.hasExpired("collected_at"));
        return Sql.of("select count(*) from ingest_gc.delivery where {expired} and not {kept}")
                .with("expired", expired)
                .with("kept", outlastsHistory(listed));
    }

    private static Sql outlastsHistory(Sql listed) {
        return Sql.of(OUTLASTS_HISTORY)
                .with("revivable", UnusableEndpoints.REVIVABLE)
                .with("listed", listed)
                .with("held", ON_HOLD.row("e"));
    }

    /**
     * Returns statements that make endpoints and deliveries due now if their next attempt is further in the future than
     * ingest-gc would ever schedule it. Such a time can only have been stored while the database's clock was wrongly
     * set ahead. At most {@code limit} deliveries are updated.
     */
    public static Sql resetWaitsFromWrongClock(WebhookSettings settings, int limit) {
        Field<Instant> latest =
                ServerTime.after(Durations.max(settings.backoff().cap(), settings.claimLifetime())
                        .plusMinutes(1));
        Query endpoints = update(ENDPOINT)
                .set(ENDPOINT.WAIT_UNTIL, NOW)
                .set(ENDPOINT.FAILING_SINCE, least(ENDPOINT.FAILING_SINCE, NOW))
                .where(ENDPOINT.WAIT_UNTIL.gt(latest));
        Query deliveries = update(DELIVERY)
                .set(DELIVERY.DUE_AT, NOW)
                .set(DELIVERY.CREATED_AT, least(DELIVERY.CREATED_AT, NOW))
                .where(Sql.among(DELIVERY.ID, waiting(DELIVERY.DUE_AT.gt(latest), limit)));
        return Sql.of(endpoints).then(deliveries);
    }

    /**
     * Returns a statement that marks up to {@code limit} pending deliveries as {@code ready} if they have become due,
     * so that {@link DueEndpoints} finds them.
     */
    static Sql markDueAsReady(int limit) {
        return Sql.of(update(DELIVERY)
                .set(DELIVERY.READY, true)
                .where(Sql.among(DELIVERY.ID, waiting(DELIVERY.DUE_AT.le(NOW), limit))));
    }

    /**
     * Returns a query that locks up to {@code limit} postponed deliveries. A delivery is postponed when it has to wait
     * for a retry, or when a process reserves it for sending. Postponing clears the {@code ready} column. That column
     * stays false, even after the due time, until {@link #markDueAsReady} sets it.
     *
     * @param due a condition on the due time that selects the deliveries to lock
     */
    private static Select<Record1<Long>> waiting(Condition due, int limit) {
        return select(DELIVERY.ID)
                .from(DELIVERY)
                .where(
                        DeliveryState.isAnyOf(DeliveryState.PENDING),
                        condition(DELIVERY.READY).not(),
                        due)
                .orderBy(DELIVERY.DUE_AT)
                .limit(limit)
                .forUpdate()
                .skipLocked();
    }

    /**
     * Queues an endpoint's past webhooks to be sent again, and returns how many were queued. This includes webhooks
     * that Agentset sent on behalf of ingest-gc.
     *
     * <p>Each webhook announces that a job was deleted. A webhook is skipped if that deletion has been undone, or if
     * the job's data has been erased.
     *
     * @param since the start of the period to replay. Webhooks that were sent earlier are skipped.
     * @param events a condition on the event table that selects the webhooks to replay
     */
    public static int replay(Database db, String endpoint, Instant since, Condition events) {
        Condition chosen = DSL.and(
                DELIVERY.ENDPOINT_ID.eq(endpoint),
                DeliveryState.isAnyOf(DeliveryState.DELIVERED, DeliveryState.HANDED_OVER),
                DELIVERY.CAUSE.isNull(),
                DELIVERY.FINISHED_AT.ge(since),
                exists(selectOne()
                        .from(EVENT)
                        .where(EVENT.ID.eq(DELIVERY.EVENT_ID), EVENT.BODY.isNotNull(), events)
                        .forShare()));
        Map<Field<?>, ?> afresh = Map.of(
                DELIVERY.GENERATION,
                DELIVERY.GENERATION.plus(1),
                DELIVERY.TASK_RUN,
                DSL.castNull(String.class),
                DELIVERY.CREATED_AT,
                NOW);
        return DeliveryState.restart(chosen, afresh).run(db.withProfile(REPORT));
    }

    /**
     * Returns a condition that is true if a customer may have been notified of a job's deletion. The condition is true
     * in any of these cases:
     *
     * <ul>
     *   <li>A webhook for the job was delivered.
     *   <li>Agentset accepted the webhook, to send it on behalf of ingest-gc.
     *   <li>A request was sent, and did not get a 4xx response. The customer may have processed the request, even if it
     *       appeared to fail.
     * </ul>
     *
     * @param job an SQL expression for the job's id
     */
    public static Condition mayHaveNotified(String job) {
        return Sql.of("""
                exists (
                    select from ingest_gc.event e,
                         lateral (select id, state from ingest_gc.delivery where event_id = e.id offset 0) d
                    where e.job_id = {job} and (d.state in ('delivered', 'handed-over') or exists (
                        select from ingest_gc.attempt
                        where delivery_id = d.id and outcome <> 'unreachable'
                          and coalesce(status not between 400 and 499, outcome <> 'rejected') offset 0))
                    offset 0)""").with("job", Sql.of(job)).asCondition();
    }

    public static Optional<String> jobOf(SqlExecutor db, String event) {
        return Sql.of(select(EVENT.JOB_ID).from(EVENT).where(EVENT.ID.eq(event)))
                .first(db, String.class);
    }
}
