package ingestgc.webhook;

import static ingestgc.db.ServerTime.NOW;
import static ingestgc.db.Tables.ATTEMPT;
import static ingestgc.db.Tables.DELIVERY;
import static ingestgc.db.Tables.ENDPOINT;
import static ingestgc.db.Tables.EVENT;
import static ingestgc.db.Tables.OWED;
import static ingestgc.db.TransactionProfile.REPORT;
import static ingestgc.hold.HoldConditions.ON_HOLD;
import static org.jooq.impl.DSL.condition;
import static org.jooq.impl.DSL.exists;
import static org.jooq.impl.DSL.least;
import static org.jooq.impl.DSL.select;
import static org.jooq.impl.DSL.selectOne;
import static org.jooq.impl.DSL.update;

import ingestgc.db.AdaptiveSteps;
import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.GaveUpException;
import ingestgc.db.Retention;
import ingestgc.db.ServerTime;
import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import ingestgc.time.Cancellation;
import ingestgc.time.Durations;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jooq.Condition;
import org.jooq.Field;
import org.jooq.Query;
import org.jooq.Record1;
import org.jooq.Select;
import org.jooq.impl.DSL;

/** The transactional outbox: the statements by which events enter it and leave it. */
public final class Outbox {
    /**
     * Turns the records in {@code ingest_gc.owed} into events and deliveries, after the deleting transaction has
     * released Agentset's rows. The body is stored whole, so that every attempt sends the same bytes.
     */
    static final Sql CREATE_EVENTS = Sql.of("""
            with taken as (
                delete from ingest_gc.owed where id = any(array(
                    select id from (select id, sum(fan_out) over (order by id) - fan_out as before
                                    from (select id, cardinality(endpoints) as fan_out from ingest_gc.owed
                                          order by id limit {limit} for update skip locked) oldest) counted
                    where before < {limit}))
                returning *, {newId} as event_id, (deleted_at at time zone 'UTC')::timestamp(3) as at),
            events as (
                insert into ingest_gc.event (id, job_id, namespace_id, organization_id, body)
                select event_id, job_id, namespace_id, organization_id, {body} from taken)
            insert into ingest_gc.delivery (event_id, endpoint_id, ready, created_at, kept_until)
            select event_id, unnest(endpoints), true, deleted_at, kept_until from taken
            """).with("newId", EventBody.NEW_ID).with("body", EventBody.JSON);

    /** Over {@code ingest_gc.owner}: the namespace still has a webhook's body, or a record from which one will be made. */
    public static final Condition NAMESPACE_HAS_BODIES = condition("""
            exists (select from ingest_gc.event e where e.namespace_id = owner.namespace_id and body is not null offset 0)
              or (namespace_id in (select unnest(array(select distinct namespace_id from ingest_gc.owed)))) is true""");

    private Outbox() {}

    /** PL/pgSQL that locks all that {@link #withdrawJobs} would change. The two DELETEs only take their table locks. */
    public static Sql lockWebhooksOf(Sql jobs) {
        return Sql.of("""
                delete from ingest_gc.event where false;
                delete from ingest_gc.delivery where false;
                perform from ingest_gc.owed where job_id collate "C" = any({jobs}) for update;
                perform from ingest_gc.delivery where event_id = any(array(
                    select id from ingest_gc.event where job_id = any({jobs}) for update)) for update""").with("jobs", jobs);
    }

    /**
     * Cancels the webhooks of the jobs in this array. It deletes from {@code ingest_gc.owed} first. If a dispatcher is
     * making an event from that row, the DELETE waits for it, and the next statement sees the event.
     */
    public static Sql withdrawJobs(Object jobs, String reason) {
        return Sql.of("delete from ingest_gc.owed where job_id collate \"C\" = any({jobs})")
                .with("jobs", jobs)
                .then(withdraw(Sql.of("job_id = any({jobs})").with("jobs", jobs), reason)
                        .with("limit", Integer.MAX_VALUE));
    }

    /** The same for deleted namespaces, except their jobs that are on hold, as steps to drain one after the other. */
    public static List<Sql> withdrawNamespaces(Sql namespaces) {
        Condition theirs =
                Sql.of("namespace_id = any({ids})").with("ids", namespaces).asCondition();
        return List.of(
                AdaptiveSteps.deleting(OWED, theirs.andNot(ON_HOLD.job("owed.job_id"))),
                withdraw(
                        Sql.of(DSL.and(
                                theirs, EVENT.BODY.isNotNull(), ON_HOLD.event().not())),
                        "its namespace was deleted"));
    }

    /**
     * Cancels the chosen events' unsent deliveries for good, and erases their bodies unless a hold covers them. Where a body
     * stays, the sent deliveries get the reason too, since {@link #replay} leaves out those that have one.
     */
    private static Sql withdraw(Sql chosen, String reason) {
        Condition ofErased = condition("event_id = any(array(select id from erased))");
        return Sql.of("""
                with erased as (
                    update ingest_gc.event e set body = case when {held} then body end
                    where id = any(array(select id from ingest_gc.event e where {chosen} limit {limit}))
                    returning id, body is not null as kept),
                unreplayable as (
                    update ingest_gc.delivery set reason = {why}
                    where event_id = any(array(select id from erased where kept)) and state in ('delivered', 'handed-over')),
                cancelled as ({cancel})
                select 1 from erased
                """)
                .with("held", ON_HOLD.event())
                .with("why", reason)
                .with("chosen", chosen)
                .with("cancel", DeliveryState.CANCELLED.enter(ofErased, Map.of(DELIVERY.REASON, reason)));
    }

    /**
     * A step of {@link AdaptiveSteps#drainOldestFirst} that drops the finished deliveries which have expired, with their
     * attempts and the events that have no other delivery. It keeps those on hold, and those whose endpoint may still come
     * back. Only one may run at a time, or each could see the other's delivery, and neither would drop the event.
     */
    public static Sql prune(Retention history) {
        return Sql.of("""
                with due as materialized (
                    select id, at, (revivable or (select {held} from ingest_gc.event e where e.id = event_id)) is true as kept
                    from (select id, event_id, {dueBy} as at, {revivable} as revivable
                        from ingest_gc.delivery where {ended} and {dueBy} >= {from}
                          order by {dueBy} offset {skip} limit {limit}) oldest),
                old as (
                    delete from ingest_gc.delivery where id = any(array(select id from due where not kept)) and finished_at is not null
                    returning id, event_id),
                attempts as (delete from ingest_gc.attempt where delivery_id = any(array(select id from old))),
                events as (
                    delete from ingest_gc.event e where id = any(array(select event_id from old)) and not exists (
                        select from ingest_gc.delivery where event_id = e.id and id not in (select id from old) offset 0))
                select at, kept from due
                """)
                .with("ended", history.hasExpired("finished_at"))
                .with("dueBy", history.expiryOrder("finished_at"))
                .with("revivable", UnusableEndpoints.REVIVABLE)
                .with("held", ON_HOLD.event());
    }

    /** Ends any wait that is longer than the longest that we set. Only a clock that was ahead can have stored one. */
    static Sql resetWaitsFromWrongClock(WebhookSettings settings, int limit) {
        Field<Instant> latest =
                ServerTime.after(Durations.max(settings.backoff().cap(), settings.claimLifetime())
                        .plusMinutes(1));
        Query endpoints = update(ENDPOINT)
                .set(ENDPOINT.PAUSED_UNTIL, NOW)
                .set(ENDPOINT.FAILING_SINCE, least(ENDPOINT.FAILING_SINCE, NOW))
                .where(ENDPOINT.PAUSED_UNTIL.gt(latest));
        Query deliveries = update(DELIVERY)
                .set(DELIVERY.DUE_AT, NOW)
                .set(DELIVERY.CREATED_AT, least(DELIVERY.CREATED_AT, NOW))
                .where(Sql.among(DELIVERY.ID, waiting(DELIVERY.DUE_AT.gt(latest), limit)));
        return Sql.of(endpoints).then(deliveries);
    }

    /** A dispatcher looks only at the deliveries that are ready. This makes those ready whose wait is over. */
    static Sql markDueAsReady(int limit) {
        return Sql.of(update(DELIVERY)
                .set(DELIVERY.READY, true)
                .where(Sql.among(DELIVERY.ID, waiting(DELIVERY.DUE_AT.le(NOW), limit))));
    }

    /** Locks some of the deliveries that wait for a retry or for their claim to expire. */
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
     * Makes an endpoint's delivered webhooks due again, unless their jobs were restored or erased, in which case they have
     * a reason or lack a body.
     */
    public static int replay(Database db, String endpoint, Instant since, Condition events) {
        Condition chosen = DSL.and(
                DELIVERY.ENDPOINT_ID.eq(endpoint),
                DeliveryState.isAnyOf(DeliveryState.DELIVERED, DeliveryState.HANDED_OVER),
                DELIVERY.REASON.isNull(),
                DELIVERY.FINISHED_AT.ge(since),
                exists(selectOne().from(EVENT).where(EVENT.ID.eq(DELIVERY.EVENT_ID), EVENT.BODY.isNotNull(), events)));
        Map<Field<?>, ?> afresh = Map.of(
                DELIVERY.GENERATION,
                DELIVERY.GENERATION.plus(1),
                DELIVERY.TASK_RUN,
                DSL.castNull(String.class),
                DELIVERY.CREATED_AT,
                NOW);
        return DeliveryState.restart(chosen, afresh).run(db.under(REPORT));
    }

    /**
     * Returns when no process can start a request any more under a claim that is committed by now. A command calls it
     * after it has paused or cancelled deliveries.
     */
    public static void awaitPrefetchedClaims(Database db) {
        if (hasAnyStoredAttempt(db)) {
            boolean unused = new Cancellation().sleep(InFlight.START_WITHIN.plusMillis(100));
        }
    }

    public static Optional<String> jobOf(SqlExecutor db, String event) {
        return Sql.of(select(EVENT.JOB_ID).from(EVENT).where(EVENT.ID.eq(event)))
                .first(db, String.class);
    }

    private static boolean hasAnyStoredAttempt(Database db) {
        try {
            return Sql.of(selectOne().from(ATTEMPT).limit(1)).run(db) > 0;
        } catch (DatabaseException | GaveUpException e) {
            return true;
        }
    }
}
