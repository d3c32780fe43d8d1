package ingestgc.webhook;

import static ingestgc.db.Tables.ENDPOINT;
import static org.jooq.impl.DSL.condition;
import static org.jooq.impl.DSL.deleteFrom;

import ingestgc.db.AdaptiveSteps;
import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import ingestgc.time.Durations;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.jooq.Condition;
import org.jspecify.annotations.Nullable;

/** Which endpoints may be sent to, and how fast: their circuit breakers, and the limits of those that throttle us. */
public final class EndpointHealth {
    /**
     * The failures in a row that open an endpoint's circuit breaker. It is two full rounds of requests, so a few bad
     * bodies do not open it, and a dead endpoint does after two timeouts.
     */
    static final int FAILURES_TO_OPEN = 2 * Slots.PER_ENDPOINT;

    /** The longest that a breaker stays open before a probe. It is short enough that every hourly run sends one. */
    private static final Duration LONGEST_OPEN = Duration.ofMinutes(30);

    /** A throttled endpoint gets one more request at a time for every twenty that it accepts. */
    private static final double INCREASE_PER_SUCCESS = 0.05;

    /** So many endpoints are looked at in one statement. */
    static final int PAGE = 1_000;

    /**
     * @param due whether it has a delivery that may be sent now
     * @param unusableReason why its deliveries must be parked or cancelled, if they must
     */
    record Endpoint(
            String id,
            boolean due,
            int failures,
            int concurrency,
            boolean deleted,
            @Nullable String unusableReason) {
        boolean breakerIsOpen() {
            return failures >= FAILURES_TO_OPEN;
        }

        /** A failing endpoint gets no more requests than it takes to open its breaker, and after that only its probe. */
        int maxConcurrency() {
            return Math.max(1, Math.min(concurrency, FAILURES_TO_OPEN - failures));
        }
    }

    private EndpointHealth() {}

    /**
     * The next page of the endpoints that have such deliveries. It is a loose index scan, with one probe for each
     * endpoint.
     */
    static Sql idsWith(Condition deliveries, String after) {
        return Sql.of("""
                with recursive waiting (id) as (
                    (select endpoint_id from ingest_gc.delivery where {deliveries} and endpoint_id > {after} order by 1 limit 1)
                    union all
                    select next.* from waiting, lateral (
                        select endpoint_id from ingest_gc.delivery where {deliveries} and endpoint_id > waiting.id
                        order by 1 limit 1) next)
                select id from waiting limit {page}
                """).with("deliveries", deliveries).with("after", after).with("page", PAGE);
    }

    /** An endpoint without its organization, as in the middle of a restore, counts as deleted. */
    static List<Endpoint> of(SqlExecutor db, Collection<String> ids, Condition deliveryFilter) {
        return Sql.of("""
                select looked_at.id, e.failures, floor(coalesce(e.rate, {full}))::int as concurrency,
                       w.enabled is null as deleted,
                       (e.wait_until > now()) is not true and exists (
                           select from ingest_gc.delivery where ready and endpoint_id = looked_at.id and {deliveryFilter} offset 0) as due,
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
                """)
                .with("ids", ids)
                .with("deliveryFilter", deliveryFilter)
                .with("full", Slots.PER_ENDPOINT)
                .with("deleted", UnusableEndpoints.DELETED)
                .list(db, Endpoint.class);
    }

    /** Closes its circuit breaker, and forgets its failures and limits. */
    static Sql reset(String endpoint) {
        return Sql.of(deleteFrom(ENDPOINT).where(ENDPOINT.ID.eq(endpoint)));
    }

    /**
     * A step of maintenance that forgets the endpoints which have nothing pending, unless their Retry-After has not yet
     * passed.
     */
    public static Sql prune() {
        return AdaptiveSteps.deleting(ENDPOINT, condition("""
                (rate is null or (wait_until > now()) is not true)
                and not exists (select from ingest_gc.delivery where state = 'pending' and endpoint_id = endpoint.id offset 0)"""));
    }

    /**
     * Counts each endpoint's failures in a row. A success or a rejection shows that the endpoint works, and starts the
     * count again. A breaker stays open for as long as the endpoint has been failing, so the time doubles at each probe.
     *
     * <p>An endpoint that throttles us gets nothing for the time that it asks. Each such wait halves its concurrency, and
     * each success raises that a little. An open breaker and a throttle both set the column {@code wait_until}, which has
     * nothing to do with the command {@code pause}.
     */
    static Sql update(List<Settlement> settlements, WebhookSettings settings) {
        Map<String, Responses> byEndpoint = new TreeMap<>();
        settlements.forEach(
                one -> byEndpoint.merge(one.claim().endpoint(), Responses.of(one, settings), Responses::plus));
        return Sql.of("""
                insert into ingest_gc.endpoint (id) select id from {responses} s where failures > 0 on conflict do nothing;
                update ingest_gc.endpoint e
                set failures = case when resets > 0 then 0 else e.failures + s.failures end,
                    failing_since = case when resets > 0 or e.failures = 0 then now() else failing_since end,
                    reason = coalesce(nullif(s.reason, ''), e.reason),
                    given_up = resets = 0 and (given_up or (probe and s.failures > 0 and now() - failing_since >= {schedule})),
                    rate = case when throttled_for = '0' then rate + resets * {increase}
                                       when wait_until > now() and rate is not null then rate
                                       else greatest(1, coalesce(rate, {full}) / 2) end,
                    wait_until = greatest(now() + nullif(throttled_for, '0'), case
                        when resets > 0 and (probe or rate is null) then null
                        when resets = 0 and s.failures > 0 and e.failures + s.failures >= {toOpen} and (probe or e.failures < {toOpen})
                            then greatest(now() + greatest(shortest_open, least(now() - failing_since, {longestOpen})),
                                      case when not probe then wait_until end)
                        else wait_until end)
                from {responses} s where e.id = s.id;
                delete from ingest_gc.endpoint
                where id = any({ids}) and failures = 0 and coalesce(rate, {full}) >= {full} and (wait_until > now()) is not true
                """)
                .with("responses", Sql.table(Responses.class, byEndpoint.values()))
                .with("ids", byEndpoint.keySet())
                .with("schedule", Durations.min(settings.backoff().span(settings.maxAttempts()), Durations.LONGEST))
                .with("increase", INCREASE_PER_SUCCESS)
                .with("full", Slots.PER_ENDPOINT)
                .with("toOpen", FAILURES_TO_OPEN)
                .with("longestOpen", LONGEST_OPEN);
    }

    /**
     * What some attempts say of one endpoint.
     *
     * @param resets the attempts that reset its count of failures: successes, and immediate rejections such as 410
     * @param probe whether one of the attempts was its circuit breaker's probe
     * @param shortestOpen for how long its breaker stays open at least, should these failures open it
     */
    private record Responses(
            String id,
            int resets,
            int failures,
            boolean probe,
            Duration throttledFor,
            Duration shortestOpen,
            String reason) {
        static Responses of(Settlement settlement, WebhookSettings settings) {
            Outcome outcome = settlement.attempt().outcome();
            boolean throttled = outcome instanceof Outcome.Throttled;
            boolean failure = throttled || outcome instanceof Outcome.Failed;
            Duration asked =
                    outcome instanceof Outcome.Failed failed ? settings.capped(failed.retryAfter()) : Duration.ZERO;
            return new Responses(
                    settlement.claim().endpoint(),
                    outcome.isSuccess() || outcome instanceof Outcome.Rejected ? 1 : 0,
                    failure ? 1 : 0,
                    settlement.claim().probe(),
                    throttled ? settlement.retryIn() : Duration.ZERO,
                    failure ? Durations.max(settings.backoff().longestAfter(1), asked) : Duration.ZERO,
                    failure ? settlement.reason() : "");
        }

        Responses plus(Responses next) {
            return new Responses(
                    id,
                    resets + next.resets,
                    failures + next.failures,
                    probe || next.probe,
                    Durations.max(throttledFor, next.throttledFor),
                    Durations.max(shortestOpen, next.shortestOpen),
                    next.reason.isEmpty() ? reason : next.reason);
        }
    }
}
