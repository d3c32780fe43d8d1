package ingestgc.outbox;

import static ingestgc.db.Tables.ENDPOINT;
import static org.jooq.impl.DSL.condition;
import static org.jooq.impl.DSL.deleteFrom;
import static org.jooq.impl.DSL.inline;

import ingestgc.db.AdaptiveSteps;
import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Objects;
import java.util.TreeSet;
import org.jooq.Condition;
import org.jspecify.annotations.Nullable;

/**
 * Reads and writes the state of webhook endpoints. An endpoint has a row in {@code ingest_gc.endpoint} only while it is
 * failing or rate-limited.
 */
public final class Endpoints {
    /** The maximum number of webhook endpoints that one SQL statement reads. */
    public static final int PAGE = 1_000;

    /**
     * An SQL condition that is true if the webhook endpoint {@code w} is not disabled, and its organization {@code o}
     * has webhooks enabled.
     */
    static final Sql IS_USABLE = Sql.of("(o.\"webhookEnabled\" and w.\"disabledAt\" is null)");

    /**
     * An SQL expression for the earliest time at which an endpoint may receive more webhooks. The query must use the
     * alias {@code e} for the {@code ingest_gc.endpoint} table.
     *
     * <p>The result is normally the {@code wait_until} column. However, an open circuit breaker allows only one trial
     * request at a time. While a trial request is in flight, the result is postponed until that request must have
     * ended.
     */
    static final Sql AVAILABLE_AT = Sql.of("""
            greatest(e.wait_until, case when e.failures >= {toOpen} then (
                select max(due_at) from ingest_gc.delivery
                where state = 'pending' and endpoint_id = e.id and due_at > now()
                    and (claim is not null) is true) end)""").with("toOpen", inline(EndpointState.FAILURES_TO_OPEN));

    /**
     * A snapshot of a webhook endpoint, taken at {@code readAt} by the database's clock.
     *
     * @param waits whether the endpoint's circuit breaker or rate limit currently delays further requests
     * @param unusableReason the reason why the endpoint cannot be sent webhooks, such as being deleted or disabled, or
     *     null if it can
     */
    public record Endpoint(
            String id,
            EndpointState state,
            Instant readAt,
            boolean waits,
            boolean deleted,
            @Nullable String unusableReason) {
        Endpoint with(EndpointState next) {
            return new Endpoint(id, next, readAt, waits, deleted, unusableReason);
        }
    }

    private Endpoints() {}

    /**
     * Returns a query for one page of endpoint ids. The query is a loose index scan, which makes one index lookup for
     * each endpoint.
     *
     * @param deliveries a condition on {@code ingest_gc.delivery}. An endpoint is included if at least one of its
     *     deliveries matches.
     * @param after the last id of the previous page
     */
    static Sql idsWith(Condition deliveries, String after) {
        return Sql.of("""
                with recursive waiting (id) as (
                    (select endpoint_id from ingest_gc.delivery
                     where {deliveries} and endpoint_id > {after} order by 1 limit 1)
                    union all
                    select next.* from waiting, lateral (
                        select endpoint_id from ingest_gc.delivery where {deliveries} and endpoint_id > waiting.id
                        order by 1 limit 1) next)
                select id from waiting where id is not null limit {page}
                """).with("deliveries", deliveries).with("after", after).with("page", PAGE);
    }

    /**
     * Returns the current state of the endpoints with the given ids. An endpoint whose organization is missing, as can
     * happen during a database restore, is reported as deleted.
     */
    public static List<Endpoint> read(SqlExecutor db, Collection<String> ids) {
        Sql read = Sql.of("""
                select looked_at.id, e.failures, e.failing_since, e.wait_until, e.given_up, e.reason, e.rate, now(),
                       ({availableAt} > now()) is true as waits, w.usable is null as deleted,
                       case when w.usable is null then {deleted}
                            when not w.usable then case when w."disabledAt" is not null then 'the endpoint is disabled'
                                                        else 'the organization has webhooks disabled' end
                            when e.given_up then e.reason || ' (the endpoint failed for the whole retry schedule)'
                       end as unusable_reason
                from unnest({ids}) looked_at (id)
                left join lateral (
                    select "disabledAt",
                           (select {usable} from public.organization o where o.id = w."organizationId") as usable
                    from public."Webhook" w where id = looked_at.id offset 0) w on true
                left join lateral (select * from ingest_gc.endpoint where id = looked_at.id offset 0) e on true
                """)
                .with("ids", ids)
                .with("usable", IS_USABLE)
                .with("availableAt", AVAILABLE_AT)
                .with("deleted", CancelCause.ENDPOINT_DELETED.description);
        return db.execute(read)
                .rows()
                .map(row -> new Endpoint(
                        row.get("id", String.class),
                        state(row),
                        row.get("now", Instant.class),
                        row.get("waits", boolean.class),
                        row.get("deleted", boolean.class),
                        row.get("unusable_reason", String.class)));
    }

    /**
     * Returns a statement that locks the {@code ingest_gc.endpoint} rows of the given endpoints, where such rows exist.
     * The rows are locked in order of id, to prevent deadlocks.
     */
    static Sql lock(Collection<String> ids) {
        return Sql.of("select 1 from unnest({ids}) asked, lateral (select from ingest_gc.endpoint"
                        + " where id = asked for update) e")
                .with("ids", new TreeSet<>(ids));
    }

    /**
     * Locks the {@code ingest_gc.endpoint} rows of the given endpoints in order of id, and returns their states. An
     * endpoint without a row is returned as healthy. Agentset's tables are not read, so no endpoint is reported as
     * deleted or disabled.
     */
    static List<Endpoint> lockStates(SqlExecutor tx, Collection<String> ids) {
        Sql read = Sql.of("""
                select asked, now(), e.* from unnest({ids}) asked
                left join lateral (select * from ingest_gc.endpoint where id = asked for update) e on true
                """).with("ids", new TreeSet<>(ids));
        return tx.execute(read)
                .rows()
                .map(row -> new Endpoint(
                        row.get("asked", String.class), state(row), row.get("now", Instant.class), false, false, null));
    }

    /**
     * Returns the endpoint state in a result row that has the columns of {@code ingest_gc.endpoint}. If those columns
     * are null, the endpoint has no stored state and is healthy.
     */
    private static EndpointState state(org.jooq.Record row) {
        return row.get("failures") == null
                ? EndpointState.HEALTHY
                : new EndpointState(
                        row.get("failures", int.class),
                        row.get("failing_since", Instant.class),
                        Objects.requireNonNullElse(row.get("wait_until", Instant.class), Instant.EPOCH),
                        row.get("given_up", boolean.class),
                        Objects.requireNonNullElse(row.get("reason", String.class), ""),
                        row.get("rate", double.class));
    }

    static void store(SqlExecutor tx, List<Endpoint> endpoints) {
        if (endpoints.isEmpty()) {
            return;
        }
        record Row(
                String id,
                boolean healthy,
                int failures,
                Instant failingSince,
                Instant waitUntil,
                boolean givenUp,
                String reason,
                double rate) {}
        List<Row> rows = new ArrayList<>();
        for (Endpoint endpoint : endpoints) {
            EndpointState state = endpoint.state();
            rows.add(new Row(
                    endpoint.id(),
                    state.isHealthyAt(endpoint.readAt()),
                    state.failures(),
                    state.failingSince(),
                    state.waitUntil(),
                    state.givenUp(),
                    state.reason(),
                    state.rate()));
        }
        Sql.of("""
                with given as {rows},
                healthy as (delete from ingest_gc.endpoint where id = any(array(select id from given where healthy)))
                insert into ingest_gc.endpoint (id, failures, failing_since, wait_until, given_up, reason, rate)
                select id, failures, failing_since, case when wait_until > now() then wait_until end,
                       given_up, reason, nullif(rate, 0)
                from given where not healthy
                on conflict (id) do update set (failures, failing_since, wait_until, given_up, reason, rate) = (
                    excluded.failures, excluded.failing_since, excluded.wait_until,
                    excluded.given_up, excluded.reason, excluded.rate)
                """).with("rows", Sql.table(Row.class, rows)).run(tx);
    }

    /**
     * Returns a statement that deletes an endpoint's stored state. This closes its circuit breaker, and clears its
     * failure count and its rate limit.
     */
    static Sql reset(String endpoint) {
        return Sql.of(deleteFrom(ENDPOINT).where(ENDPOINT.ID.eq(endpoint)));
    }

    /**
     * Returns a statement that deletes the circuit breaker and rate limit state of endpoints that have no pending
     * deliveries. The state of a rate-limited endpoint is kept for as long as requests to it must wait, for example
     * until its {@code Retry-After} period has ended.
     */
    public static Sql prune() {
        return AdaptiveSteps.deleting(ENDPOINT, condition("""
                (rate is null or (wait_until > now()) is not true)
                and not exists (
                    select from ingest_gc.delivery where state = 'pending' and endpoint_id = endpoint.id offset 0)"""));
    }
}
