package ingestgc.webhook;

import ingestgc.db.Session;
import ingestgc.db.Sql;
import ingestgc.db.Transaction;
import ingestgc.time.Durations;
import ingestgc.webhook.Outcome.Failed;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import org.jooq.impl.SQLDataType;
import org.jspecify.annotations.Nullable;

/** The health of endpoints: which may be sent to, which are paused, and which get nothing more. */
final class Endpoints {
    /** Two full rounds of sends. A few bad bodies do not reach it, and a dead endpoint does after two timeouts. */
    static final int FAILURES_BEFORE_PAUSE = 2 * Slots.PER_ENDPOINT;

    /** Short enough that every hourly run probes. */
    private static final Duration LONGEST_PAUSE = Duration.ofMinutes(30);

    /** So many endpoints are looked at in one statement. */
    static final int PAGE = 1_000;

    /**
     * @param due whether it has a delivery that may be sent now
     * @param closed why its deliveries must leave their state, if they must
     */
    record Endpoint(
            String id,
            boolean due,
            int failures,
            boolean deleted,
            @Nullable String closed) {
        boolean paused() {
            return failures >= FAILURES_BEFORE_PAUSE;
        }
    }

    private Endpoints() {}

    /** The next page of the endpoints that have such deliveries. It skips through an index, one probe for each. */
    static Sql having(Sql deliveries, String after) {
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
    static List<Endpoint> of(Session db, Collection<String> ids, Sql chosen) {
        return Sql.of("""
                select looked_at.id, e.failures, w.enabled is null as deleted,
                       (e.paused_until > now()) is not true and exists (
                           select from ingest_gc.delivery where ready and endpoint_id = looked_at.id and {chosen} offset 0) as due,
                       case when w.enabled is null then {deleted}
                            when w."disabledAt" is not null then 'the endpoint is disabled'
                            when not w.enabled then 'the organization has webhooks disabled'
                            when e.given_up then e.reason || ' (the endpoint failed for the whole retry schedule)'
                       end as closed
                from unnest({ids}) looked_at (id)
                left join lateral (
                    select "disabledAt", (select "webhookEnabled" from public.organization where id = "organizationId") as enabled
                    from public."Webhook" where id = looked_at.id offset 0) w on true
                left join lateral (select * from ingest_gc.endpoint where id = looked_at.id offset 0) e on true
                """)
                .with("ids", ids)
                .with("chosen", chosen)
                .with("deleted", Closures.DELETED)
                .list(db, Endpoint.class);
    }

    /** Lifts any pause, and forgets the failures. */
    static Sql resume(Collection<String> endpoints) {
        return Sql.of("delete from ingest_gc.endpoint where id = any({ids})").with("ids", endpoints);
    }

    /**
     * Counts each endpoint's failures in a row. A success or a lasting rejection shows that the endpoint answers, and
     * starts the count again. A pause lasts as long as the endpoint has been failing, so it doubles from probe to probe.
     */
    static void note(Transaction tx, List<Attempt> attempts, WebhookSettings settings) {
        Set<String> answering = new TreeSet<>();
        Map<String, Streak> failing = new TreeMap<>();
        for (Attempt attempt : attempts) {
            if (attempt.outcome() instanceof Failed failed) {
                Duration pause = Durations.max(settings.backoff().longestAfter(1), attempt.askedWait(settings));
                failing.merge(
                        attempt.claim().endpoint(),
                        new Streak(1, attempt.claim().probe(), pause, failed.reason()),
                        Streak::then);
            } else if (attempt.outcome() instanceof Outcome.Delivered
                    || attempt.outcome() instanceof Outcome.Rejected) {
                answering.add(attempt.claim().endpoint());
            }
        }
        failing.keySet().removeAll(answering);
        Collection<Streak> streaks = failing.values();
        (streaks.isEmpty()
                        ? resume(answering)
                        : resume(answering)
                                .then(Sql.of("""
                insert into ingest_gc.endpoint (id) select unnest({ids}) on conflict do nothing;
                update ingest_gc.endpoint e
                set failures = e.failures + s.failures, reason = s.reason,
                    given_up = e.given_up or (s.probe and now() - e.failing_since >= {schedule}),
                    paused_until = case when e.failures + s.failures >= {limit} and (s.probe or e.paused_until is null)
                        then now() + greatest(s.pause::interval, least(now() - e.failing_since, {longest}))
                        else e.paused_until end
                from unnest({ids}, {failures}, {probes}, {pauses}, {reasons}) s (id, failures, probe, pause, reason)
                where e.id = s.id
                """)
                                        .with("ids", failing.keySet())
                                        .with(
                                                "schedule",
                                                Durations.min(
                                                        settings.backoff().span(settings.maxAttempts()),
                                                        Durations.LONGEST))
                                        .with("limit", FAILURES_BEFORE_PAUSE)
                                        .with("longest", LONGEST_PAUSE)
                                        .with("failures", streaks, SQLDataType.INTEGER, Streak::failures)
                                        .with("probes", streaks, SQLDataType.BOOLEAN, Streak::probe)
                                        .with("pauses", streaks, SQLDataType.CLOB, Streak::pause)
                                        .with("reasons", streaks, SQLDataType.CLOB, Streak::reason)))
                .run(tx);
    }

    private record Streak(int failures, boolean probe, Duration pause, String reason) {
        Streak then(Streak next) {
            return new Streak(
                    failures + next.failures, probe || next.probe, Durations.max(pause, next.pause), next.reason);
        }
    }
}
