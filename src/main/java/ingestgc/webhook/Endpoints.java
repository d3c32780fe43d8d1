package ingestgc.webhook;

import ingestgc.db.Database;
import ingestgc.db.Sql;
import ingestgc.db.Transaction;
import ingestgc.time.Durations;
import ingestgc.webhook.Outcome.Abandoned;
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

/** The endpoints that have deliveries waiting: which may be sent to, which are paused, and which get nothing more. */
final class Endpoints {
    /** Two full rounds of sends. A few bad bodies do not reach it, and a dead endpoint does after two timeouts. */
    static final int FAILURES_BEFORE_PAUSE = 2 * Slots.PER_ENDPOINT;

    /** Short enough that every hourly run probes. */
    private static final Duration LONGEST_PAUSE = Duration.ofMinutes(30);

    private static final int RETIRE_BATCH = 5_000;

    /**
     * @param dueInMillis the time until it may next be sent to; negative if it has been waiting
     * @param closed why its deliveries must leave their state, if they must
     */
    record Endpoint(
            String id,
            DeliveryState state,
            long dueInMillis,
            int failures,
            boolean deleted,
            @Nullable String closed) {
        boolean paused() {
            return failures >= FAILURES_BEFORE_PAUSE;
        }

        /** The state that its deliveries enter when it is closed. */
        DeliveryState retiredState() {
            return deleted ? DeliveryState.CANCELLED : DeliveryState.PARKED;
        }

        boolean isDueWithin(Duration time) {
            return dueInMillis <= time.toMillis();
        }
    }

    private Endpoints() {}

    /** Skips through the index from one endpoint to the next, so a backlog of any depth costs one probe. */
    static List<Endpoint> with(Database db, DeliveryState state) {
        return Sql.of("""
                with recursive waiting as (
                    (select endpoint_id, due_at from ingest_gc.delivery where state = {state}
                     order by endpoint_id, due_at limit 1)
                    union all
                    select next.* from waiting, lateral (
                        select endpoint_id, due_at from ingest_gc.delivery
                        where state = {state} and endpoint_id > waiting.endpoint_id
                        order by endpoint_id, due_at limit 1) next)
                select endpoint_id as id, {state} as state, e.failures, w.id is null as deleted,
                       ceil(extract(epoch from greatest(due_at, e.paused_until) - now()) * 1000)::bigint as due_in_millis,
                       case when w.id is null then 'the endpoint was deleted'
                            when w."disabledAt" is not null then 'the endpoint is disabled'
                            when not o."webhookEnabled" then 'the organization has webhooks disabled'
                            when e.given_up then e.reason || ' (the endpoint failed for the whole retry schedule)'
                       end as closed
                from waiting
                left join public."Webhook" w on w.id = endpoint_id
                left join public.organization o on o.id = w."organizationId"
                left join ingest_gc.endpoint e on e.id = endpoint_id
                order by due_in_millis
                """).with("state", state).list(db, Endpoint.class);
    }

    /** Cancels one batch of a deleted endpoint's deliveries, or parks one of a closed endpoint's. */
    static int retire(Transaction tx, Endpoint endpoint) {
        Sql batch = Sql.of("""
                id = any(array(select id from ingest_gc.delivery where state = {state} and endpoint_id = {id}
                               limit {most} for update))
                """)
                .with("state", endpoint.state())
                .with("id", endpoint.id())
                .with("most", RETIRE_BATCH);
        int moved = endpoint.retiredState()
                .enter(batch, Sql.of("reason = {why}").with("why", String.valueOf(endpoint.closed())))
                .run(tx);
        if (moved < RETIRE_BATCH) {
            // Later events start with a clean record.
            resume(Set.of(endpoint.id())).run(tx);
        }
        return moved;
    }

    /** Lifts any pause, and forgets the failures. */
    private static Sql resume(Collection<String> endpoints) {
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
            } else if (!(attempt.outcome() instanceof Abandoned)) {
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
