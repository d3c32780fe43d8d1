package ingestgc.webhook;

import ingestgc.db.Database;
import ingestgc.db.Pause;
import ingestgc.db.Sql;
import ingestgc.db.TransactionProfile;
import ingestgc.webhook.Endpoints.Endpoint;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.jooq.impl.SQLDataType;

/** Takes ready deliveries for sending. The attempt number is raised and committed before anything is sent. */
final class Claims {
    /** Bodies up to this size take a bounded amount of memory however many are in flight. */
    private static final int SMALL = 16 << 10;

    /** The larger ones share this much, and go over it by at most one of them. */
    private static final int ROOM_FOR_LARGE = 4 << 20;

    /** The claims granted, and the deliveries that were parked instead. */
    record Granted(List<Claim> claims, List<Due> parked) {}

    /** With an obstacle, it is parked for that reason. */
    record Due(long id, String endpoint, int attempts, boolean probe, long bytes, String obstacle) {}

    private Claims() {}

    static Granted take(
            Database db,
            Map<Endpoint, Integer> slots,
            Sql chosen,
            Collection<Claim> inFlight,
            WebhookSettings settings) {
        UUID token = UUID.randomUUID();
        // After a lost COMMIT the same deliveries are claimed again, and those that carry our token are ours already.
        List<Due> picked = new ArrayList<>();
        List<Claim> claims = db.transaction(TransactionProfile.BRIEF, tx -> {
            boolean first = picked.isEmpty();
            if (first) {
                picked.addAll(fitting(
                        Pause.JOIN
                                .then(pick(slots, settings).with("chosen", chosen))
                                .list(tx, Due.class),
                        inFlight));
            }
            Sql raise = raise(picked, token, settings);
            return picked.isEmpty() ? List.of() : (first ? raise : Pause.JOIN.then(raise)).list(tx, Claim.class);
        });
        return new Granted(
                claims, picked.stream().filter(due -> !due.obstacle().isEmpty()).toList());
    }

    private static List<Due> fitting(List<Due> due, Collection<Claim> inFlight) {
        long large = inFlight.stream()
                .mapToLong(claim -> claim.body().length() + claim.url().length())
                .filter(size -> size > SMALL)
                .sum();
        List<Due> fitting = new ArrayList<>();
        for (Due one : due) {
            boolean free = one.bytes() <= SMALL || !one.obstacle().isEmpty();
            if (free || large < ROOM_FOR_LARGE) {
                fitting.add(one);
                large += free ? 0 : one.bytes();
            }
        }
        return fitting;
    }

    /**
     * Whoever moves a pause's end sends the probe. Probes take the oldest and the newest delivery by turns, so that
     * bodies which a receiver refuses, at either end of its queue, cannot keep it paused.
     */
    private static Sql pick(Map<Endpoint, Integer> slots, WebhookSettings settings) {
        return Sql.of("""
                with lane as (select * from unnest({ids}, {slots}, {probing}) lane (id, slots, paused) where not {paused}),
                probe as (
                    update ingest_gc.endpoint set paused_until = now() + {claim}
                    where id = any(array(select id from lane where paused)) and (paused_until <= now()) is true
                    returning id, failures % 2 = 0 as newest)
                select due.id, lane.id as endpoint, due.attempts, lane.paused as probe, bytes,
                       case when bytes is null then 'its body was erased'
                            when bytes > {largest} then 'the body is larger than 5 MB'
                            when due.attempts - due.forgiven < {allowed} then ''
                            when due.claim is not null then 'the last attempt never reported back'
                            else coalesce(due.reason, 'its attempts are used up') end as obstacle
                from lane left join probe using (id), lateral (
                    select * from (
                        select * from ingest_gc.delivery where ready and endpoint_id = lane.id and {chosen} and newest is not true
                        order by due_at limit lane.slots for update skip locked) oldest_first
                    union all
                    select * from (
                        select * from ingest_gc.delivery where ready and endpoint_id = lane.id and {chosen} and newest
                        order by due_at desc limit 1 for update skip locked) newest_first) due,
                lateral (select (select octet_length(body) from ingest_gc.event where id = due.event_id) + coalesce(
                    (select octet_length(url) + octet_length(secret) from public."Webhook" where id = lane.id), 0) as bytes
                    offset 0) size
                where not lane.paused or probe.id is not null
                """)
                .with("ids", slots.keySet(), SQLDataType.CLOB, Endpoint::id)
                .with("slots", slots.entrySet(), SQLDataType.INTEGER, Map.Entry::getValue)
                .with("probing", slots.keySet(), SQLDataType.BOOLEAN, Endpoint::paused)
                .with("paused", Pause.IS_ON)
                .with("claim", settings.claim())
                .with("largest", Body.LARGEST)
                .with("allowed", settings.maxAttempts());
    }

    private static Sql raise(List<Due> due, UUID token, WebhookSettings settings) {
        return Sql.of("""
                with due as (select * from unnest({ids}, {attempts}, {probes}, {obstacles}) due (id, attempts, probe, obstacle)),
                parked as ({park}),
                claimed as (
                    update ingest_gc.delivery d
                    set attempts = due.attempts + 1, claim = {token}, due_at = now() + {claim}, ready = false
                    from due
                    where due.obstacle = '' and d.id = due.id and d.state is not distinct from 'pending' and not {paused}
                      and (d.attempts = due.attempts or d.claim = {token})
                      and (select w."disabledAt" is null and (select "webhookEnabled" from public.organization where id = w."organizationId")
                           from public."Webhook" w where w.id = d.endpoint_id)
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
                .with("obstacles", due, SQLDataType.CLOB, Due::obstacle)
                .with(
                        "park",
                        DeliveryState.PARKED.enter(
                                Sql.of(
                                        "d.id = any(array(select id from due where obstacle <> '')) and attempts = (select attempts from due where id = d.id)"),
                                Sql.of("reason = (select obstacle from due where id = d.id)")))
                .with("paused", Pause.IS_ON)
                .with("token", token)
                .with("claim", settings.claim());
    }
}
