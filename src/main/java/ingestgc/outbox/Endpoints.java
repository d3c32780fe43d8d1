package ingestgc.outbox;

import static ingestgc.db.Tables.ENDPOINT;
import static org.jooq.impl.DSL.condition;
import static org.jooq.impl.DSL.deleteFrom;

import ingestgc.db.AdaptiveSteps;
import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jooq.Condition;
import org.jspecify.annotations.Nullable;

/** Reads and writes what we know of the endpoints. Only one that is failing or throttled has a row of ours. */
public final class Endpoints {
    /** So many endpoints are looked at in one statement. */
    public static final int PAGE = 1_000;

    /** It has a reason if its deliveries must be parked or cancelled. */
    public record Endpoint(
            String id,
            EndpointState state,
            boolean deleted,
            @Nullable String unusableReason) {}

    private Endpoints() {}

    /** The next page of the endpoints that have such deliveries. It is a loose index scan, with one probe for each endpoint. */
    static Sql idsWith(Condition deliveries, String after) {
        return Sql.of("""
                with recursive waiting (id) as (
                    (select endpoint_id from ingest_gc.delivery where {deliveries} and endpoint_id > {after} order by 1 limit 1)
                    union all
                    select next.* from waiting, lateral (
                        select endpoint_id from ingest_gc.delivery where {deliveries} and endpoint_id > waiting.id
                        order by 1 limit 1) next)
                select id from waiting where id is not null limit {page}
                """).with("deliveries", deliveries).with("after", after).with("page", PAGE);
    }

    /** An endpoint without its organization, as in the middle of a restore, counts as deleted. */
    public static List<Endpoint> read(SqlExecutor db, Collection<String> ids) {
        Sql read = Sql.of("""
                select looked_at.id, e.failures, e.failing_since, e.wait_until, e.given_up, e.reason, e.rate, w.enabled is null as deleted,
                       case when w.enabled is null then {deleted}
                            when w."disabledAt" is not null then 'the endpoint is disabled'
                            when not w.enabled then 'the organization has webhooks disabled'
                            when e.given_up then e.reason || ' (the endpoint failed for the whole retry schedule)'
                       end as unusable_reason
                from unnest({ids}) looked_at (id)
                left join lateral (
                    select "disabledAt", (select "webhookEnabled" from public.organization where id = "organizationId") as enabled
                    from public."Webhook" where id = looked_at.id offset 0) w on true
                left join lateral (select * from ingest_gc.endpoint where id = looked_at.id offset 0) e on true
                """).with("ids", ids).with("deleted", UnusableEndpoints.DELETED);
        return db.execute(read)
                .rows()
                .map(row -> new Endpoint(
                        row.get("id", String.class),
                        state(row),
                        row.get("deleted", boolean.class),
                        row.get("unusable_reason", String.class)));
    }

    /** From a row that has the columns of {@code ingest_gc.endpoint}, which are null if it has no row there. */
    static EndpointState state(org.jooq.Record row) {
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

    static Sql store(Map<String, EndpointState> states, Instant now) {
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
        states.forEach((id, state) -> rows.add(new Row(
                id,
                state.isHealthyAt(now),
                state.failures(),
                state.failingSince(),
                state.waitUntil(),
                state.givenUp(),
                state.reason(),
                state.rate())));
        return Sql.of("""
                with given as {rows},
                healthy as (delete from ingest_gc.endpoint where id = any(array(select id from given where healthy)))
                insert into ingest_gc.endpoint (id, failures, failing_since, wait_until, given_up, reason, rate)
                select id, failures, failing_since, case when wait_until > now() then wait_until end, given_up, reason, nullif(rate, 0)
                from given where not healthy
                on conflict (id) do update set (failures, failing_since, wait_until, given_up, reason, rate) = (
                    excluded.failures, excluded.failing_since, excluded.wait_until, excluded.given_up, excluded.reason, excluded.rate)
                """).with("rows", Sql.table(Row.class, rows));
    }

    /** Closes its circuit breaker, and forgets its failures and its limit. */
    static Sql reset(String endpoint) {
        return Sql.of(deleteFrom(ENDPOINT).where(ENDPOINT.ID.eq(endpoint)));
    }

    /** A step of maintenance that forgets the endpoints which have nothing pending, unless their Retry-After has not yet passed. */
    public static Sql prune() {
        return AdaptiveSteps.deleting(ENDPOINT, condition("""
                (rate is null or (wait_until > now()) is not true)
                and not exists (select from ingest_gc.delivery where state = 'pending' and endpoint_id = endpoint.id offset 0)"""));
    }
}
