package ingestgc.outbox;

import static ingestgc.db.ServerTime.NOW;
import static ingestgc.db.Tables.DELIVERY;
import static ingestgc.host.HostTables.WEBHOOK;
import static org.jooq.impl.DSL.field;
import static org.jooq.impl.DSL.inline;
import static org.jooq.impl.DSL.select;
import static org.jooq.impl.DSL.trueCondition;

import ingestgc.db.Database;
import ingestgc.db.GaveUpException;
import ingestgc.db.ServerTime;
import ingestgc.db.Sql;
import ingestgc.hold.Pause;
import ingestgc.outbox.Endpoints.Endpoint;
import ingestgc.schema.SchemaState;
import ingestgc.time.Deadline;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Function;
import java.util.function.IntPredicate;
import org.jooq.Condition;
import org.jooq.Field;
import org.jooq.impl.DSL;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The claims on deliveries. A claim raises the attempt number and is committed before its request is sent. It stands until
 * it is settled or expires, and no request is out after that. The database is its only record.
 */
public final class Claims {
    private static final Logger LOG = LoggerFactory.getLogger(Claims.class);

    /** Small and large bodies each have their own share of memory, so large ones that hang do not block small ones. */
    private static final int SMALL_BODY = 16 << 10;

    private static final int MEMORY_FOR_SMALL = 8 << 20;
    private static final int MEMORY_FOR_LARGE = 4 << 20;

    /**
     * In order: the endpoints that may be sent to, the restricted ones among them that this process has won, their due
     * deliveries, and those of them that fit in memory. It parks those that can never be sent, and claims the rest.
     *
     * <p>Probes take the oldest and the newest delivery by turns, so that bodies which a receiver refuses, at either end of
     * its queue, cannot keep the breaker open.
     */
    private static final String TAKE = """
            with wanted as materialized (
                select wanted.*, w.* from {requested} wanted, lateral (
                    select {url} as url, {secret} as secret from public."Webhook" w
                    where w.id = wanted.endpoint and "disabledAt" is null
                      and (select "webhookEnabled" from public.organization where id = w."organizationId") offset 0) w
                where not {paused} and {ourSchema} and {current}
                  and (select wait_until > now() from ingest_gc.endpoint where id = wanted.endpoint) is not true),
            won as (
                update ingest_gc.endpoint set wait_until = {expiry}
                where id = any(array(select endpoint from wanted where restricted)) and (wait_until > now()) is not true returning id),
            due as materialized (
                select due.*, endpoint, probe, url, secret, body, bytes,
                       case when bytes > {largest} then 'the body is larger than 5 MB'
                            when attempts - uncounted_attempts < {maxAttempts} then ''
                            when claim is not null then 'the last attempt never reported back'
                            else coalesce(reason, 'its attempts are used up') end as park_reason
                from wanted, lateral (
                    select *, row_number() over () as turn from (
                        {due} and due_at >= due_from and not newest order by due_at limit wanted.count for update skip locked) oldest_first
                    union all
                    select *, 1 from ({due} and newest order by due_at desc limit 1 for update skip locked) newest_first) due,
                    lateral (select (select body from ingest_gc.event where id = due.event_id) offset 0) event,
                    greatest(1024, octet_length(body) + octet_length(url) + octet_length(secret)) bytes
                where not restricted or endpoint in (table won)),
            fitting as materialized (
                select * from (select *, sum(bytes) over (partition by bytes > {small} order by turn, id) as total
                               from due where park_reason = '' and body is not null) sized
                where total - bytes < case when bytes > {small} then {roomForLarge} else {roomForSmall} end),
            unsendable as (
                update ingest_gc.delivery d
                set (state, reason, finished_at) = (
                        select case when body is null then 'cancelled' else 'parked' end,
                               case when body is null then 'it was erased' else park_reason end, case when body is null then now() end
                        from due where id = d.id),
                    claim = null, ready = false
                where ctid = any(array(select row_id from due where park_reason <> '' or body is null))),
            claimed as (
                update ingest_gc.delivery set attempts = attempts + 1, claim = {token}, due_at = {expiry}, ready = false
                where ctid = any(array(select row_id from fitting)) returning id, attempts),
            attempts as (insert into ingest_gc.attempt (delivery_id, number) table claimed on conflict do nothing)
            select id as delivery, {token} as token, endpoint, event_id as event, generation, attempts + 1 as attempt,
                   attempts + 1 - uncounted_attempts as attempts_used, probe, due_at, {expiry} as expires_at, url, secret, {body} as body, bytes, park_reason
            from fitting where (id in (select id from claimed)) is true
            union all
            select id, {token}, endpoint, event_id, 0, 0, 0, false, due_at, now(), '', '', '', 0, park_reason
            from due where park_reason <> '' and body is not null
            """;

    private static final String DUE = """
            select ctid as row_id, id, event_id, attempts, uncounted_attempts, generation, claim, reason, due_at from ingest_gc.delivery
            where state = 'pending' and endpoint_id = wanted.endpoint and due_at <= now() and {deliveryFilter}""";

    /** A round that won a restricted endpoint and then claimed nothing must not leave it waiting. */
    private static final String END_WAITS =
            "update ingest_gc.endpoint set wait_until = null where id = any({ids}) and (wait_until = {expiry}) is true";

    /** One endpoint's round: so many deliveries, from those that fell due at {@code dueFrom} on. */
    public record Request(
            String endpoint, int count, Instant dueFrom, boolean restricted, boolean probe, boolean newest) {
        public Request(Endpoint endpoint, int count, Instant dueFrom) {
            this(
                    endpoint.id(),
                    count,
                    dueFrom,
                    endpoint.state().isRestricted(),
                    endpoint.state().breakerIsOpen(),
                    endpoint.state().breakerIsOpen() && endpoint.state().failures() % 2 == 0);
        }
    }

    /**
     * What one call of {@link #take} did.
     *
     * @param askedAt a {@link System#nanoTime} from before the server made the claims, so their time runs from no earlier
     */
    public record Taken(List<Claim> claimed, List<Claim> parked, long askedAt) {}

    private Claims() {}

    /** Claims as many of the requested deliveries as memory allows, beside those that are being sent. */
    public static Taken take(
            DueEndpoints source, List<Request> requests, List<Claim> beingSent, WebhookSettings settings) {
        UUID token = UUID.randomUUID();
        Field<Instant> expiry = ServerTime.after(settings.claimLifetime());
        Sql take = Sql.of(TAKE)
                .with("requested", Sql.table(Request.class, requests))
                .with("url", Sql.customerText(WEBHOOK.URL))
                .with("secret", Sql.customerText(WEBHOOK.SECRET))
                .with("body", Sql.customerText(field("body", String.class)))
                .with("paused", Pause.IS_ON)
                .with("current", source.settingsAreCurrent())
                .with("ourSchema", SchemaState.IS_NOT_NEWER)
                .with("due", Sql.of(DUE).with("deliveryFilter", source.deliveryFilter()))
                .with("token", token)
                .with("expiry", expiry)
                .with("largest", EventBody.LARGEST)
                .with("maxAttempts", settings.handover().isPresent() ? Integer.MAX_VALUE : settings.maxAttempts())
                .with("small", SMALL_BODY)
                .with("roomForSmall", MEMORY_FOR_SMALL - bytes(beingSent, size -> size <= SMALL_BODY))
                .with("roomForLarge", MEMORY_FOR_LARGE - bytes(beingSent, size -> size > SMALL_BODY));
        // A try whose COMMIT was lost may have made claims. The next waits for it to end, and then undoes them.
        Sql awaitEarlierTry = Sql.of("select 1 from pg_advisory_xact_lock(hashtextextended({token}::text, 0))")
                .with("token", token);
        Sql lost = Sql.of(
                select(DELIVERY.ID, DELIVERY.CLAIM.as("token"), inline("").as("reason"))
                        .from(DELIVERY)
                        .where(DELIVERY.CLAIM.eq(token)));
        AtomicBoolean retrying = new AtomicBoolean();
        return source.db().transaction(source.profile(), tx -> {
            long askedAt = System.nanoTime();
            List<Claim> rows = Pause.TAKE_SHARED_LOCK
                    .then(retrying.getAndSet(true) ? awaitEarlierTry.then(undo(lost)) : awaitEarlierTry)
                    .then(take)
                    .list(tx, Claim.class);
            List<Claim> claimed =
                    rows.stream().filter(row -> row.parkReason().isEmpty()).toList();
            List<String> idle = requests.stream()
                    .filter(request -> request.restricted()
                            && claimed.stream()
                                    .noneMatch(claim -> claim.endpoint().equals(request.endpoint())))
                    .map(Request::endpoint)
                    .toList();
            if (!idle.isEmpty()) {
                Sql.of(END_WAITS).with("ids", idle).with("expiry", expiry).run(tx);
            }
            return new Taken(
                    claimed,
                    rows.stream().filter(row -> !row.parkReason().isEmpty()).toList(),
                    askedAt);
        });
    }

    /**
     * Undoes claims under which no endpoint was tried. The query gives each one's id, token and any reason. A restricted
     * endpoint waits until its round's claims expire, so that is undone too.
     */
    static Sql undo(Sql claims) {
        return Sql.of("""
                with given as materialized ({claims}),
                undone as (
                  update ingest_gc.delivery d
                  set attempts = attempts - 1, claim = null, ready = d.state = 'pending', due_at = now(),
                      reason = coalesce(case when d.state = 'pending' then nullif(given.reason, '') end, d.reason)
                  from given where d.id = given.id and (d.claim = given.token) is true
                  returning d.id, d.attempts + 1 as number),
                waits as (
                  update ingest_gc.endpoint set wait_until = null where ctid = any(array(
                    select (select ctid from ingest_gc.endpoint where id = d.endpoint_id and (wait_until = d.due_at) is true)
                    from given, lateral (select * from ingest_gc.delivery where id = given.id offset 0) d
                    where d.claim = given.token)))
                delete from ingest_gc.attempt where ctid = any(array(
                  select (select ctid from ingest_gc.attempt where (delivery_id, number) = (id, undone.number)) from undone))
                """).with("claims", claims);
    }

    /** After a pause has been committed: returns when no request is out or will start. */
    public static void awaitAll(Database db, Deadline deadline) {
        await(db, trueCondition(), deadline);
    }

    /** The same for the deliveries that were cancelled for this reason. */
    public static void awaitCancelled(Database db, String reason, Deadline deadline) {
        await(db, DELIVERY.REASON.eq(reason), deadline);
    }

    /** It waits only for the claims that stand when it begins, which expire no later than the last of them. */
    private static void await(Database db, Condition covered, Deadline deadline) {
        record Standing(int claims, @Nullable Instant lastExpiry) {}
        Function<Condition, Standing> look = older -> Sql.of(select(
                                DSL.count().as("claims"),
                                DSL.max(DELIVERY.DUE_AT).as("last_expiry"))
                        .from(DELIVERY)
                        .where(
                                DELIVERY.CLAIM.isNotNull(),
                                Sql.filterOnly(DSL.and(DELIVERY.DUE_AT.gt(NOW), covered, older))))
                .one(db, Standing.class);
        Standing standing = look.apply(trueCondition());
        Instant lastExpiry = Objects.requireNonNullElse(standing.lastExpiry(), Instant.EPOCH);
        for (int looks = 1; standing.claims() > 0; looks++) {
            if (looks == 10) {
                LOG.info(
                        "waiting for {} webhook requests that are out, until {} at the latest",
                        standing.claims(),
                        lastExpiry.truncatedTo(ChronoUnit.SECONDS));
            }
            if (!deadline.sleep(Duration.ofMillis(100))) {
                throw new GaveUpException(
                        "that is done, but " + standing.claims() + " webhook requests may be out until " + lastExpiry);
            }
            standing = look.apply(DELIVERY.DUE_AT.le(lastExpiry));
        }
    }

    private static int bytes(List<Claim> claims, IntPredicate size) {
        return claims.stream().mapToInt(Claim::bytes).filter(size).sum();
    }
}
