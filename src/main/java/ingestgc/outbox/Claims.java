package ingestgc.outbox;

import static ingestgc.db.Tables.DELIVERY;
import static java.util.stream.Collectors.counting;
import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.toMap;
import static java.util.stream.Collectors.toSet;
import static org.jooq.impl.DSL.field;
import static org.jooq.impl.DSL.inline;
import static org.jooq.impl.DSL.select;

import ingestgc.db.ServerTime;
import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import ingestgc.db.Transaction;
import ingestgc.hold.Pause;
import ingestgc.outbox.DueDelivery.Wanted;
import ingestgc.outbox.Endpoints.Endpoint;
import ingestgc.schema.SchemaState;
import ingestgc.sender.Message;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jooq.Condition;
import org.jooq.Field;
import org.jooq.impl.DSL;

/**
 * Reserves due webhook deliveries in the database, so that only this process sends them. A reservation is called a
 * claim.
 *
 * <p>Claiming a delivery increments its attempt number. The claim is committed before the request is sent, and ends
 * when the result is stored. A claim also has an expiry time, and the request always ends before that time. Only the
 * database decides which process holds a claim.
 *
 * @param capacity how many more requests this process can send to each endpoint. Endpoints are served in the map's
 *     iteration order.
 * @param inFlight the claims whose requests this process already has in flight
 */
public record Claims(
        DueEndpoints source, WebhookSettings settings, Map<String, Integer> capacity, List<Claim> inFlight) {
    /**
     * The statement that reserves the chosen deliveries for this process, and returns the URL, secret and body of each.
     * It skips a delivery whose endpoint is deleted or disabled, or whose body was erased. It reserves nothing if
     * ingest-gc is paused, the schema is newer than this program, or the settings stored in the database have changed.
     */
    private static final String CLAIM = """
            with sendable as materialized (
                select chosen.id, url, secret, body
                from {chosen} chosen,
                     lateral (select url, secret from public."Webhook" w
                              where w.id = chosen.endpoint
                                and (select {usable} from public.organization o where o.id = w."organizationId")
                              offset 0) w,
                     lateral (select body from ingest_gc.event where id = chosen.event offset 0) e
                where body is not null and not {paused} and {ourSchema} and {settingsAreCurrent}),
            claimed as (
                update ingest_gc.delivery set attempts = attempts + 1, claim = {token}, due_at = {expiry}, ready = false
                where id = any(array(select id from sendable))
                returning id, attempts),
            attempts as (insert into ingest_gc.attempt (delivery_id, number) table claimed on conflict do nothing)
            select id, {url} as url, {secret} as secret, {body} as body from sendable
            """;

    private record Chosen(long id, String endpoint, String event) {}

    private record Content(long id, String url, String secret, String body) {}

    /**
     * A webhook delivery that was due but cannot be sent, and was therefore cancelled or parked (set aside for an
     * operator).
     */
    public record Unsendable(String endpoint, DeliveryState state, String reason) {}

    /**
     * The result of reserving due webhook deliveries for this process to send.
     *
     * @param unusable the endpoints that are deleted, disabled or persistently failing
     * @param lackingMemory the ids of the endpoints with a delivery that did not fit in the {@link MemoryBudget}
     * @param nextPositions a cursor for each endpoint. The next search can skip the deliveries that were due before the
     *     cursor.
     * @param claimStartedAt the value of {@link System#nanoTime} just before the deliveries were reserved. It tells the
     *     caller how soon the reservations may expire.
     */
    public record Taken(
            List<Claim> claimed,
            List<Unsendable> unsendable,
            List<Endpoint> unusable,
            Set<String> lackingMemory,
            Map<String, Instant> nextPositions,
            long claimStartedAt) {}

    /**
     * Reserves due webhook deliveries for this process to send, in one transaction, up to the {@code capacity} of each
     * endpoint. A concurrent {@code pause} command waits for this transaction to end.
     */
    public Taken take() {
        UUID token = UUID.randomUUID();
        AtomicBoolean retrying = new AtomicBoolean();
        Taken taken = source.db().transaction(source.profile(), tx -> take(tx, token, retrying.getAndSet(true)));
        source.advance(taken.nextPositions());
        return taken;
    }

    private Taken take(Transaction tx, UUID token, boolean retrying) {
        long claimStartedAt = System.nanoTime();

        // 1. Read the endpoints. Lock those that have a circuit breaker or a rate limit, so that only one process at a
        // time claims deliveries for them.
        Map<String, Endpoint> endpoints = new LinkedHashMap<>();
        Sql locks =
                Pause.TAKE_SHARED_LOCK.then(undoEarlierTry(token, retrying)).then(Endpoints.lock(capacity.keySet()));
        Endpoints.read(sql -> tx.execute(locks.then(sql)), capacity.keySet())
                .forEach(one -> endpoints.put(one.id(), one));

        // 2. Lock as many due deliveries as each endpoint has capacity for.
        List<Wanted> wanted = endpoints.values().stream()
                .map(this::wanted)
                .filter(one -> one.count() > 0)
                .toList();
        List<DueDelivery> due =
                DueDelivery.lock(tx, wanted, source.deliveryFilter().and(isNotInFlight()));

        // 3. Park or cancel the deliveries that cannot be sent. Of the rest, choose those that fit in memory.
        List<Unsendable> unsendable = new ArrayList<>();
        List<DueDelivery> chosen = new ArrayList<>();
        List<DueDelivery> left = new ArrayList<>();
        MemoryBudget memory = new MemoryBudget(inFlight);
        for (DueDelivery delivery : due) {
            if (delivery.bytes() == null || delivery.parkReason(settings).isPresent()) {
                unsendable.add(parkOrCancel(tx, delivery));
            } else {
                (memory.admit(delivery.endpoint(), delivery.bytes()) ? chosen : left).add(delivery);
            }
        }
        Set<String> lackingMemory = left.stream().map(DueDelivery::endpoint).collect(toSet());

        // 4. Delay further claims for each rate-limited endpoint until the chosen requests have had time to start. Then
        // claim the chosen deliveries and commit.
        pace(tx, endpoints, chosen);
        Map<Long, Content> contents = claim(tx.andCommit(), chosen, token);
        List<Claim> claimed = new ArrayList<>();
        for (DueDelivery delivery : chosen) {
            Content content = contents.get(delivery.id());
            if (content == null) {
                left.add(delivery);
            } else {
                claimed.add(
                        claimOf(delivery, content, token, Objects.requireNonNull(endpoints.get(delivery.endpoint()))));
            }
        }
        List<Endpoint> unusable = endpoints.values().stream()
                .filter(one -> one.unusableReason() != null)
                .toList();
        return new Taken(
                claimed,
                unsendable,
                unusable,
                lackingMemory,
                nextPositions(endpoints, wanted, due, left),
                claimStartedAt);
    }

    /**
     * Returns SQL that makes it safe to retry the transaction that reserves deliveries. An earlier try may have
     * committed its reservations even though its connection was lost. The SQL takes an advisory lock on {@code token},
     * which all tries share, and so waits for any earlier try to end. If {@code retrying} is true, it then undoes the
     * reservations made with that token.
     */
    private static Sql undoEarlierTry(UUID token, boolean retrying) {
        Sql await = Sql.of("select 1 from pg_advisory_xact_lock(hashtextextended({token}::text, 0))")
                .with("token", token);
        return retrying
                ? await.then(undo(Sql.of(select(
                                DELIVERY.ID,
                                DELIVERY.CLAIM.as("token"),
                                inline("").as("reason"))
                        .from(DELIVERY)
                        .where(DELIVERY.CLAIM.eq(token)))))
                : await;
    }

    /**
     * Returns a condition that excludes the deliveries that this process is sending, or has sent without yet storing
     * the result. During a database outage, their reservations can expire, which makes them due again. Without this
     * condition, the process could then resend a webhook that it had already delivered.
     */
    private Condition isNotInFlight() {
        return DSL.field("id", Long.class)
                .ne(DSL.all(inFlight.stream().map(Claim::delivery).toArray(Long[]::new)));
    }

    private Wanted wanted(Endpoint endpoint) {
        int requestsInFlight = (int) inFlight.stream()
                .filter(claim -> claim.endpoint().equals(endpoint.id()))
                .count();
        int count = endpoint.waits() || endpoint.unusableReason() != null
                ? 0
                : Math.min(
                        capacity.getOrDefault(endpoint.id(), 0),
                        endpoint.state().capacity(requestsInFlight));
        return new Wanted(
                endpoint.id(),
                count,
                source.position(endpoint.id()),
                endpoint.state().probesTheNewest());
    }

    private Unsendable parkOrCancel(SqlExecutor tx, DueDelivery delivery) {
        boolean erased = delivery.bytes() == null;
        DeliveryState state = erased ? DeliveryState.CANCELLED : DeliveryState.PARKED;
        String reason = erased
                ? CancelCause.ERASED.description
                : delivery.parkReason(settings).orElseThrow();
        Map<Field<?>, Object> columns =
                new HashMap<>(erased ? CancelCause.ERASED.columns() : Map.of(DELIVERY.REASON, reason));
        columns.put(DELIVERY.CLAIM, DSL.castNull(DELIVERY.CLAIM));
        state.enter(DELIVERY.ID.eq(delivery.id()), columns).run(tx);
        return new Unsendable(delivery.endpoint(), state, reason);
    }

    private static void pace(SqlExecutor tx, Map<String, Endpoint> endpoints, List<DueDelivery> chosen) {
        Map<String, Long> counts = chosen.stream().collect(groupingBy(DueDelivery::endpoint, counting()));
        Endpoints.store(
                tx,
                endpoints.values().stream()
                        .filter(one -> one.state().rate() > 0 && counts.containsKey(one.id()))
                        .map(one ->
                                one.with(one.state().afterClaiming(counts.getOrDefault(one.id(), 0L), one.readAt())))
                        .toList());
    }

    private Map<Long, Content> claim(SqlExecutor tx, List<DueDelivery> deliveries, UUID token) {
        List<Chosen> chosen = deliveries.stream()
                .map(one -> new Chosen(one.id(), one.endpoint(), one.event()))
                .toList();
        return chosen.isEmpty()
                ? Map.of()
                : Sql.of(CLAIM)
                        .with("chosen", Sql.table(Chosen.class, chosen))
                        .with("usable", Endpoints.IS_USABLE)
                        .with("paused", Pause.IS_ON)
                        .with("ourSchema", SchemaState.IS_NOT_NEWER)
                        .with("settingsAreCurrent", source.settingsAreCurrent())
                        .with("token", token)
                        .with("expiry", ServerTime.after(settings.claimLifetime()))
                        .with("url", Sql.customerText(field("url", String.class)))
                        .with("secret", Sql.customerText(field("secret", String.class)))
                        .with("body", Sql.customerText(field("body", String.class)))
                        .list(tx, Content.class)
                        .stream()
                        .collect(toMap(Content::id, content -> content));
    }

    private static Claim claimOf(DueDelivery due, Content content, UUID token, Endpoint endpoint) {
        Message message = new Message(
                due.endpoint(),
                due.event(),
                due.generation(),
                due.attempts() + 1,
                content.url(),
                content.secret(),
                content.body());
        return new Claim(
                due.id(),
                token,
                due.attemptsUsed() + 1,
                endpoint.state(),
                Objects.requireNonNull(due.bytes()),
                message);
    }

    /**
     * Returns a cursor for each endpoint that marks how far its deliveries have been read. Deliveries are read in order
     * of due time, so the cursor is a timestamp. The next search can safely skip the deliveries that were due before
     * the cursor.
     *
     * @param left the deliveries that were read but still have to be sent. The cursor never moves past them.
     */
    private static Map<String, Instant> nextPositions(
            Map<String, Endpoint> endpoints, List<Wanted> wanted, List<DueDelivery> due, List<DueDelivery> left) {
        Map<String, List<DueDelivery>> found = due.stream().collect(groupingBy(DueDelivery::endpoint));
        Map<String, Instant> nextPositions = new HashMap<>();
        for (Wanted one : wanted) {
            List<DueDelivery> own = found.getOrDefault(one.endpoint(), List.of());
            Instant now = Objects.requireNonNull(endpoints.get(one.endpoint())).readAt();
            // A search for the newest delivery does not examine the older ones, so it cannot move the cursor.
            if (!one.newest()) {
                // If the search found fewer deliveries than it asked for, it has read everything that is due by now.
                nextPositions.put(
                        one.endpoint(),
                        own.size() < one.count() ? now : own.get(own.size() - 1).dueAt());
            }
        }
        left.forEach(one ->
                nextPositions.computeIfPresent(one.endpoint(), (id, at) -> Collections.min(List.of(at, one.dueAt()))));
        return nextPositions;
    }

    /**
     * Returns a statement that releases deliveries that were reserved for sending, but whose requests never reached an
     * endpoint. The record of each attempt is deleted, and the delivery becomes due immediately.
     *
     * @param claims a query that returns each claim's delivery {@code id}, its {@code token}, and a {@code reason} to
     *     store, which may be empty
     */
    static Sql undo(Sql claims) {
        return Sql.of("""
                with given as materialized ({claims}),
                undone as (
                    update ingest_gc.delivery d
                    set attempts = attempts - 1, claim = null, ready = d.state = 'pending', due_at = now(),
                        reason = coalesce(case when d.state = 'pending' then nullif(given.reason, '') end, d.reason)
                    from given where d.id = given.id and (d.claim = given.token) is true
                    returning d.id, d.attempts + 1 as number)
                delete from ingest_gc.attempt where ctid = any(array(
                    select (select ctid from ingest_gc.attempt where (delivery_id, number) = (id, undone.number))
                    from undone))
                """).with("claims", claims);
    }
}
