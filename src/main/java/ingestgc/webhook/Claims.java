package ingestgc.webhook;

import static ingestgc.db.Tables.DELIVERY;
import static ingestgc.db.TransactionProfile.BRIEF;
import static ingestgc.host.HostTables.WEBHOOK;
import static org.jooq.impl.DSL.condition;
import static org.jooq.impl.DSL.field;
import static org.jooq.impl.DSL.inline;
import static org.jooq.impl.DSL.select;
import static org.jooq.impl.DSL.selectOne;

import ingestgc.db.Database;
import ingestgc.db.Sql;
import ingestgc.hold.Pause;
import ingestgc.time.Durations;
import ingestgc.webhook.EndpointHealth.Endpoint;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntPredicate;
import org.jooq.Condition;
import org.jooq.Query;

/** Takes ready deliveries for sending. The attempt number is raised and committed before anything is sent. */
final class Claims {
    /** Small and large bodies each have their own share of memory, so large ones that hang do not block small ones. */
    private static final int SMALL_BODY = 16 << 10;

    private static final int MEMORY_FOR_SMALL = 8 << 20;
    private static final int MEMORY_FOR_LARGE = 4 << 20;

    /**
     * In order: the endpoints that are still enabled, the probes that this process has won, the ready deliveries, and those
     * of them that fit in memory. It parks those that can never be sent, and claims the rest.
     *
     * <p>The column {@code uncounted_attempts} counts the attempts that do not count towards {@code webhook-max-attempts}: those
     * before a {@code retry}, and those that were throttled or met a stale connection.
     *
     * <p>When a circuit breaker is due for a probe, the process that wins the update of {@code wait_until} sends it.
     * Probes take the oldest and the newest delivery by turns, so that bodies which a receiver refuses, at either end
     * of its queue, cannot keep the breaker open.
     */
    private static final String TAKE = """
            with wanted as materialized (
                select wanted.*, w.* from {requested} wanted, lateral (
                    select {url} as url, {secret} as secret from public."Webhook" w
                    where w.id = wanted.id and "disabledAt" is null
                      and (select "webhookEnabled" from public.organization where id = w."organizationId") offset 0) w
                where not {paused}),
            probe as (
                update ingest_gc.endpoint set wait_until = now() + {claimLifetime}
                where id = any(array(select id from wanted where probing)) and (wait_until <= now()) is true
                returning id, failures % 2 = 0 as newest),
            due as materialized (
                select due.id, row_id, event_id, attempts + 1 as attempt, attempts + 1 - uncounted_attempts as attempts_used, generation,
                       wanted.id as endpoint, probing, url, secret, body, turn, bytes,
                       case when body is null then 'its body was erased'
                            when bytes > {largest} then 'the body is larger than 5 MB'
                            when attempts - uncounted_attempts < {maxAttempts} then ''
                            when claim is not null then 'the last attempt never reported back'
                            else coalesce(reason, 'its attempts are used up') end as park_reason
                from wanted left join probe using (id), lateral (
                    select *, row_number() over () as turn from (
                        select *, ctid as row_id from ingest_gc.delivery
                        where ready and endpoint_id = wanted.id and {deliveryFilter} and newest is not true
                        order by due_at limit wanted.count for update skip locked) oldest_first
                    union all
                    select *, 1 from (
                        select *, ctid as row_id from ingest_gc.delivery
                        where ready and endpoint_id = wanted.id and {deliveryFilter} and newest
                        order by due_at desc limit 1 for update skip locked) newest_first) due,
                    lateral (select (select body from ingest_gc.event where id = due.event_id) offset 0) event,
                    greatest(1024, octet_length(body) + octet_length(url) + octet_length(secret)) bytes
                where not probing or probe.id is not null),
            fitting as materialized (
                select * from due where id in (select unnest(array(
                    select id from (select id, bytes, sum(bytes) over (partition by bytes > {small} order by turn, id) as total
                                    from due where park_reason = '') sized
                    where total - bytes < case when bytes > {small} then {roomForLarge} else {roomForSmall} end))) is true),
            parked as ({park}),
            claimed as (
                update ingest_gc.delivery set attempts = attempts + 1, claim = {token}, due_at = now() + {claimLifetime}, ready = false
                where ctid = any(array(select row_id from fitting)) returning id, attempts),
            attempts as (insert into ingest_gc.attempt (delivery_id, number) table claimed on conflict do nothing)
            select id as delivery, {token} as token, endpoint, event_id as event, generation, attempt, attempts_used, probing as probe,
                   url, secret, {body} as body, bytes, park_reason
            from fitting where (id in (select unnest(array(select id from claimed)))) is true
            union all
            select id, {token}, endpoint, event_id, 0, 0, 0, false, '', '', '', 0, park_reason from due where park_reason <> ''
            """;

    /**
     * What one call of {@link #take} did.
     *
     * @param validAt a {@link System#nanoTime} at which no pause or cancellation of these claims had been committed
     */
    record Taken(List<Claim> claimed, List<Claim> parked, long validAt) {}

    private Claims() {}

    /**
     * Claims up to the given number of deliveries for each endpoint, as far as memory allows.
     *
     * @param inMemory the claims that are in memory already
     */
    static Taken take(
            Database db,
            Map<Endpoint, Integer> counts,
            Condition deliveryFilter,
            List<Claim> inMemory,
            WebhookSettings settings) {
        record Requested(String id, int count, boolean probing) {}
        List<Requested> requested = new ArrayList<>();
        counts.forEach(
                (endpoint, count) -> requested.add(new Requested(endpoint.id(), count, endpoint.breakerIsOpen())));
        UUID token = UUID.randomUUID();
        Sql park = DeliveryState.PARKED.enter(
                condition("delivery.id = any(array(select id from due where park_reason <> ''))"),
                Map.of(DELIVERY.REASON, field("(select park_reason from due where id = delivery.id)")));
        Sql take = Sql.of(TAKE)
                .with("requested", Sql.table(Requested.class, requested))
                .with("url", Sql.customerText(WEBHOOK.URL))
                .with("secret", Sql.customerText(WEBHOOK.SECRET))
                .with("body", Sql.customerText(field("body", String.class)))
                .with("paused", Pause.IS_ON)
                .with("deliveryFilter", deliveryFilter)
                .with("token", token)
                .with("claimLifetime", settings.claimLifetime())
                .with("largest", EventBody.LARGEST)
                .with("maxAttempts", settings.handover().isPresent() ? Integer.MAX_VALUE : settings.maxAttempts())
                .with("small", SMALL_BODY)
                .with("roomForSmall", MEMORY_FOR_SMALL - bytes(inMemory, size -> size <= SMALL_BODY))
                .with("roomForLarge", MEMORY_FOR_LARGE - bytes(inMemory, size -> size > SMALL_BODY))
                .with("park", park);
        // A try whose COMMIT was lost may have made claims. The next waits for it to end, and then undoes them.
        Sql awaitEarlierTry = Sql.of("select 1 from pg_advisory_xact_lock(hashtextextended({token}::text, 0))")
                .with("token", token);
        List<String> endpoints = requested.stream().map(Requested::id).toList();
        Query lost = select(DELIVERY.ID, DELIVERY.CLAIM.as("token"), inline("").as("reason"))
                .from(DELIVERY)
                .where(DeliveryState.isAnyOf(DeliveryState.PENDING), Sql.among(DELIVERY.ENDPOINT_ID, endpoints))
                .and(DELIVERY.CLAIM.eq(token));
        AtomicInteger tries = new AtomicInteger();
        Taken taken = db.transaction(BRIEF, tx -> {
            List<Claim> rows = Pause.TAKE_SHARED_LOCK
                    .then(tries.getAndIncrement() == 0 ? awaitEarlierTry : awaitEarlierTry.then(undo(Sql.of(lost))))
                    .then(take)
                    .list(tx, Claim.class);
            return new Taken(
                    rows.stream().filter(row -> row.parkReason().isEmpty()).toList(),
                    rows.stream().filter(row -> !row.parkReason().isEmpty()).toList(),
                    System.nanoTime());
        });
        return Durations.hasPassed(InFlight.START_WITHIN.dividedBy(2), taken.validAt())
                ? revalidate(db, taken, token)
                : taken;
    }

    /** A slow COMMIT uses up the claims' time to start. If a read shows that they all still stand, it starts again. */
    private static Taken revalidate(Database db, Taken taken, UUID token) {
        long before = System.nanoTime();
        List<Long> ids = taken.claimed().stream().map(Claim::delivery).toList();
        int standing = Sql.of(selectOne()
                        .from(DELIVERY)
                        .where(
                                Sql.among(DELIVERY.ID, ids),
                                Sql.filterOnly(DELIVERY.CLAIM.eq(token)),
                                Pause.IS_ON.not()))
                .run(db);
        return standing == ids.size() ? new Taken(taken.claimed(), taken.parked(), before) : taken;
    }

    /**
     * Undoes claims under which no endpoint was tried. The query gives each one's id, token and any reason. A probe's claim
     * keeps its circuit breaker open until the claim's own expiry, so that is undone too.
     */
    static Sql undo(Sql claims) {
        return Sql.of("""
                with given as materialized ({claims}),
                undone as (
                  update ingest_gc.delivery d
                  set attempts = attempts - 1, claim = null, ready = true, due_at = now(),
                      reason = coalesce(nullif(given.reason, ''), d.reason)
                  from given where d.id = given.id and d.claim = given.token
                  returning d.id, d.attempts + 1 as number),
                probes as (
                  update ingest_gc.endpoint set wait_until = now() where ctid = any(array(
                    select (select ctid from ingest_gc.endpoint where id = d.endpoint_id and (wait_until = d.due_at) is true)
                    from given, lateral (select * from ingest_gc.delivery where id = given.id offset 0) d
                    where d.claim = given.token)))
                delete from ingest_gc.attempt where ctid = any(array(
                  select (select ctid from ingest_gc.attempt where (delivery_id, number) = (id, undone.number)) from undone))
                """).with("claims", claims);
    }

    private static int bytes(List<Claim> claims, IntPredicate size) {
        return claims.stream().mapToInt(Claim::bytes).filter(size).sum();
    }
}
