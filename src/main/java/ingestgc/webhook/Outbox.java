package ingestgc.webhook;

import static ingestgc.db.Tables.ATTEMPT;
import static ingestgc.db.Tables.EVENT;
import static org.jooq.impl.DSL.select;
import static org.jooq.impl.DSL.selectOne;

import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.GaveUpException;
import ingestgc.db.Retention;
import ingestgc.db.Session;
import ingestgc.db.Sql;
import ingestgc.db.TransactionProfile;
import ingestgc.hold.HoldConditions;
import ingestgc.time.Cancellation;
import ingestgc.time.Durations;
import java.time.Instant;
import java.util.Optional;
import org.jooq.Condition;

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
                                          order by id limit {most} for update skip locked) oldest) counted
                    where before < {most}))
                returning *, {newId} as event_id, (deleted_at at time zone 'UTC')::timestamp(3) as at),
            events as (
                insert into ingest_gc.event (id, job_id, namespace_id, organization_id, body)
                select event_id, job_id, namespace_id, organization_id, {body} from taken)
            insert into ingest_gc.delivery (event_id, endpoint_id, ready, created_at, kept_until)
            select event_id, unnest(endpoints), true, deleted_at, kept_until from taken
            """).with("newId", EventBody.NEW_ID).with("body", EventBody.JSON);

    private Outbox() {}

    /** Cancels the chosen events' unsent deliveries for good, and erases their bodies unless a hold covers them. */
    public static Sql withdraw(Sql chosen, String reason) {
        return Sql.of("""
                with erased as (
                    update ingest_gc.event e set body = case when {held} then body end
                    where id = any(array(select id from ingest_gc.event e where {chosen} limit {most}))
                    returning id, body is not null as kept),
                unreplayable as (
                    update ingest_gc.delivery set reason = {why}
                    where event_id = any(array(select id from erased where kept)) and state in ('delivered', 'handed-over')),
                cancelled as ({cancel})
                select 1 from erased
                """)
                .with("held", HoldConditions.EVENT)
                .with("why", reason)
                .with("chosen", chosen)
                .with(
                        "cancel",
                        DeliveryState.CANCELLED.enter(
                                Sql.of("event_id = any(array(select id from erased))"),
                                Sql.of("reason = {why}").with("why", reason)));
    }

    /**
     * A step of {@link KeysetPager#removeInOrder} that drops the finished deliveries which have expired, with their
     * attempts and the events that have no other delivery. Only one may run at a time, or each could see the other's
     * delivery, and neither would drop the event.
     */
    public static Sql prune(Retention history) {
        return Sql.of("""
                with due as materialized (
                    select id, at, (select {held} from ingest_gc.event e where e.id = event_id) is true as kept
                    from (select id, event_id, {dueBy} as at from ingest_gc.delivery where {ended} and {dueBy} >= {from}
                          order by {dueBy} offset {skip} limit {most}) oldest),
                old as (
                    delete from ingest_gc.delivery where id = any(array(select id from due where not kept)) and finished_at is not null
                    returning id, event_id),
                attempts as (delete from ingest_gc.attempt where delivery_id = any(array(select id from old))),
                events as (
                    delete from ingest_gc.event e where id = any(array(select event_id from old)) and not exists (
                        select from ingest_gc.delivery where event_id = e.id and id not in (select id from old) offset 0))
                select at, kept from due
                """)
                .with("ended", history.ended("finished_at"))
                .with("dueBy", history.dueBy("finished_at"))
                .with("held", HoldConditions.EVENT);
    }

    /** Ends any wait that is longer than the longest that we set. Only a clock that was ahead can have stored one. */
    static Sql endImpossibleWaits(WebhookSettings settings) {
        return Sql.of("""
                update ingest_gc.endpoint set paused_until = now(), failing_since = least(failing_since, now())
                where paused_until > now() + {longest};
                update ingest_gc.delivery set due_at = now(), created_at = least(created_at, now()) where id = any(array(
                    select id from ingest_gc.delivery where state = 'pending' and not ready and due_at > now() + {longest}
                    limit {most} for update skip locked))
                """)
                .with(
                        "longest",
                        Durations.max(settings.backoff().cap(), settings.claimLifetime())
                                .plusMinutes(1));
    }

    /** Gives an endpoint's delivered webhooks a new allowance of attempts, unless their jobs were restored or erased. */
    public static int replay(Database db, String endpoint, Instant since, Condition events) {
        Sql chosen = Sql.of("""
                endpoint_id = {endpoint} and state in ('delivered', 'handed-over') and reason is null and finished_at >= {since}
                and exists (select from ingest_gc.event e where e.id = event_id and body is not null and {events})
                """).with("endpoint", endpoint).with("since", since).with("events", events);
        return DeliveryState.PENDING
                .enter(
                        chosen,
                        Sql.of(
                                "forgiven = attempts, generation = generation + 1, task_run = null, due_at = now(), created_at = now()"))
                .run(db.under(TransactionProfile.REPORT));
    }

    /**
     * Returns when no process can start a request any more under a claim that is committed by now. A command calls it
     * after it has paused or cancelled deliveries. The wait has a margin for the claim's answer to reach its process.
     */
    public static void awaitPrefetchedClaims(Database db) {
        if (mayHaveClaims(db)) {
            boolean unused = new Cancellation().sleep(InFlight.START_WITHIN.multipliedBy(2));
        }
    }

    public static Optional<String> jobOf(Session db, String event) {
        return Sql.of(select(EVENT.JOB_ID).from(EVENT).where(EVENT.ID.eq(event)))
                .first(db, String.class);
    }

    private static boolean mayHaveClaims(Database db) {
        try {
            return Sql.of(selectOne().from(ATTEMPT).limit(1)).run(db) > 0;
        } catch (DatabaseException | GaveUpException e) {
            return true;
        }
    }
}
