package ingestgc.webhook;

import ingestgc.db.Sql;
import ingestgc.db.Transaction;
import java.time.Duration;
import java.util.List;

/** What goes into the outbox, and what leaves it in the end. */
public final class Outbox {
    private static final int PRUNE_BATCH = 2_000;

    private Outbox() {}

    /**
     * Common table expressions that queue an event for each row of {@code gone}, and its deliveries as {@code queued}.
     * The body is stored whole, so that every attempt sends the same bytes.
     */
    public static Sql enqueue(String namespace) {
        return Sql.of("""
                route as (
                    select n.id as namespace_id, o.id as organization_id, {endpoints} as endpoints,
                           (now() at time zone 'UTC')::timestamp(3) as at
                    from public.namespace n join public.organization o on o.id = n."organizationId" where n.id = {namespace}),
                events as (
                    insert into ingest_gc.event (id, job_id, body)
                    select event_id, job_id, {body}
                    from (select id as job_id, name, error, "createdAt" as created_at, {newId} as event_id from gone) gone, route
                    where cardinality(route.endpoints) > 0
                    returning id),
                queued as (
                    insert into ingest_gc.delivery (event_id, endpoint_id)
                    select events.id, endpoint from events, route, unnest(route.endpoints) endpoint returning 1)
                """)
                .with("endpoints", Routes.ENDPOINTS)
                .with("namespace", namespace)
                .with("body", Body.JSON)
                .with("newId", Body.NEW_ID);
    }

    /** Drops one batch of deliveries that finished longer ago than {@code history}; true if there may be more. */
    public static boolean prune(Transaction tx, Duration history) {
        List<String> events =
                Sql.of("""
                with old as (
                    delete from ingest_gc.delivery where id = any(array(
                        select id from ingest_gc.delivery where finished_at < now() - {history}
                        order by finished_at limit {most}))
                    returning id, event_id),
                attempts as (delete from ingest_gc.attempt where delivery_id = any(array(select id from old))),
                idle as (
                    delete from ingest_gc.endpoint e where not exists (
                        select from ingest_gc.delivery where state = 'pending' and endpoint_id = e.id offset 0))
                select event_id from old
                """).with("history", history).with("most", PRUNE_BATCH).list(tx, String.class);
        Sql.of("""
                delete from ingest_gc.event e where id = any({events})
                and not exists (select from ingest_gc.delivery where event_id = e.id offset 0)
                """).with("events", events).run(tx);
        return events.size() == PRUNE_BATCH;
    }
}
