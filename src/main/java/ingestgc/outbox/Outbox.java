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

/** The statements that withdraw, replay and prune what is in the outbox. Events enter it in {@code sql/collect.sql}. */
public final class Outbox {
    /**
     * Matches a finished delivery that is kept after it has expired: its endpoint may still come back, it is on hold,
     * or the history still lists its job and needs it for {@link #told}. The part {@code listed} selects the rows of
     * the history that count.
     */
    private static final String OUTLASTS_HISTORY = """
            (({revivable} or (
                select exists (select from ingest_gc.collected_job where job_id = e.job_id and {listed} offset 0)
                       or {held}
                from ingest_gc.event e where e.id = event_id)) is true)""";

    private Outbox() {}

    /**
     * Cancels for good the unsent webhooks of the jobs in this array, and erases their bodies unless a hold covers
     * them. Where a body stays, the sent ones get the cause too, since {@link #replay} leaves out those that have one.
     * The first statement waits for a replay that is in progress, so the others see what that made pending.
     */
    public static Sql withdraw(Object jobs, CancelCause cause) {
        Sql theirs = Sql.of(
                        "event_id = any(array(select id from ingest_gc.event where job_id = any({jobs}) and {which}))")
                .with("jobs", jobs);
        return Sql.of("update ingest_gc.event e set body = case when {held} then body end where job_id = any({jobs})")
                .with("held", ON_HOLD.row("e"))
                .with("jobs", jobs)
                .then(DeliveryState.CANCELLED.enter(
                        theirs.with("which", trueCondition()).asCondition(), cause.columns()))
                .then(update(DELIVERY)
                        .set(cause.columns())
                        .where(
                                theirs.with("which", Sql.of("(body is not null) is true"))
                                        .asCondition(),
                                Sql.filterOnly(
                                        DeliveryState.isAnyOf(DeliveryState.DELIVERED, DeliveryState.HANDED_OVER))));
    }

    /**
     * A step of {@link AdaptiveSteps#drainOldestFirst} that drops the finished deliveries which have expired, with
     * their attempts and the events that have no other delivery. It keeps those that match {@link #OUTLASTS_HISTORY},
     * so the history must be pruned first. Only one may run at a time, or each could see the other's delivery, and
     * neither would drop the event.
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
     * Counts the deliveries matching {@code expired} that {@link #prune} would drop once the collected jobs had been
     * pruned under {@code history}.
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

    /** Ends any wait that is longer than the longest that we set. Only a clock that was ahead can have stored one. */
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

    /** Marks the deliveries whose wait is over, so that {@link DueEndpoints} finds them. */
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
     * Makes an endpoint's delivered webhooks due again, unless their jobs were restored or erased, in which case they
     * have a cause or lack a body.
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
        return DeliveryState.restart(chosen, afresh).run(db.under(REPORT));
    }

    /**
     * Whether a webhook about the job whose id is this expression was delivered or handed over, or may have arrived.
     * Only a request that was never sent, or that the receiver refused with a 4xx, is known not to have.
     */
    public static Condition told(String job) {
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
