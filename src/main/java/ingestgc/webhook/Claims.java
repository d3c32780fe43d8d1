package ingestgc.webhook;

import ingestgc.db.Database;
import ingestgc.db.Limits;
import ingestgc.db.Sql;
import ingestgc.db.Transaction;
import ingestgc.webhook.Endpoints.Endpoint;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.jooq.impl.SQLDataType;

/** Takes due deliveries for sending. The attempt number is raised and committed before anything is sent. */
final class Claims {
    /** The claims granted, and how many deliveries were parked because a lapsed attempt had been their last. */
    record Granted(List<Claim> claims, int parked) {}

    private record Due(long id, int attempts, boolean probe, boolean spent) {}

    private Claims() {}

    static Granted take(Database db, Map<Endpoint, Integer> slots, WebhookSettings settings) {
        UUID token = UUID.randomUUID();
        // After a lost COMMIT the same deliveries are claimed again, and those that carry our token are ours already.
        List<Due> picked = new ArrayList<>();
        List<Claim> claims = db.transaction(Limits.BRIEF, tx -> {
            if (picked.isEmpty()) {
                picked.addAll(pick(tx, slots, settings));
            }
            return picked.isEmpty() ? List.of() : raise(tx, picked, token, settings);
        });
        return new Granted(claims, (int) picked.stream().filter(Due::spent).count());
    }

    /**
     * Whoever moves a pause's end sends the probe. Probes take the oldest and the newest delivery by turns, so that
     * bodies which a receiver refuses, at either end of its queue, cannot keep it paused.
     */
    private static List<Due> pick(Transaction tx, Map<Endpoint, Integer> slots, WebhookSettings settings) {
        return Sql.of("""
                with lane as (select * from unnest({ids}, {slots}, {paused}) lane (id, slots, paused)),
                probe as (
                    update ingest_gc.endpoint set paused_until = now() + {claim}
                    where id = any(array(select id from lane where paused)) and paused_until <= now()
                    returning id, failures % 2 = 0 as newest)
                select due.id, due.attempts, lane.paused as probe, due.attempts - due.forgiven >= {allowed} as spent
                from lane left join probe using (id), lateral (
                    select * from (
                        select id, attempts, forgiven from ingest_gc.delivery
                        where state = 'pending' and endpoint_id = lane.id and due_at <= now() and newest is not true
                        order by due_at limit lane.slots for update skip locked) oldest_first
                    union all
                    select * from (
                        select id, attempts, forgiven from ingest_gc.delivery
                        where state = 'pending' and endpoint_id = lane.id and due_at <= now() and newest
                        order by due_at desc limit 1 for update skip locked) newest_first) due
                where not lane.paused or probe.id is not null
                """)
                .with("ids", slots.keySet(), SQLDataType.CLOB, Endpoint::id)
                .with("slots", slots.entrySet(), SQLDataType.INTEGER, Map.Entry::getValue)
                .with("paused", slots.keySet(), SQLDataType.BOOLEAN, Endpoint::paused)
                .with("claim", settings.claim())
                .with("allowed", settings.maxAttempts())
                .list(tx, Due.class);
    }

    private static List<Claim> raise(Transaction tx, List<Due> due, UUID token, WebhookSettings settings) {
        return Sql.of("""
                with due as (select * from unnest({ids}, {attempts}, {probes}, {spent}) due (id, attempts, probe, spent)),
                parked as ({park}),
                claimed as (
                    update ingest_gc.delivery d
                    set attempts = due.attempts + 1, claim = {token}, due_at = now() + {claim}
                    from due
                    where not due.spent and d.id = due.id and d.state is not distinct from 'pending'
                      and (d.attempts = due.attempts or d.claim = {token})
                      and (select w."disabledAt" is null and o."webhookEnabled"
                           from public."Webhook" w join public.organization o on o.id = w."organizationId"
                           where w.id = d.endpoint_id)
                    returning d.id as delivery, d.event_id, d.endpoint_id as endpoint, d.attempts as attempt,
                              d.attempts - d.forgiven as used, due.probe),
                attempts as (
                    insert into ingest_gc.attempt (delivery_id, number)
                    select delivery, attempt from claimed on conflict do nothing)
                select claimed.*, w.*, (select body from ingest_gc.event where id = claimed.event_id)
                from claimed, lateral (select url, secret from public."Webhook" where id = claimed.endpoint offset 0) w
                """)
                .with("ids", due, SQLDataType.BIGINT, Due::id)
                .with("attempts", due, SQLDataType.INTEGER, Due::attempts)
                .with("probes", due, SQLDataType.BOOLEAN, Due::probe)
                .with("spent", due, SQLDataType.BOOLEAN, Due::spent)
                .with(
                        "park",
                        DeliveryState.PARKED.enter(
                                Sql.of(
                                        "d.id = any(array(select id from due where spent)) and (d.id, d.attempts) in (select id, attempts from due)"),
                                Sql.of(
                                        "reason = case when claim is null then reason else 'the last attempt never reported back' end")))
                .with("token", token)
                .with("claim", settings.claim())
                .list(tx, Claim.class);
    }
}
