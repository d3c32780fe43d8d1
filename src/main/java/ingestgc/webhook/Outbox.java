package ingestgc.webhook;

import static java.util.stream.Collectors.toMap;

import ingestgc.db.Transaction;
import ingestgc.host.Ids;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Map;

/** What goes into the outbox and what leaves it. The writing SQL is part of the statement that deletes the jobs. */
public final class Outbox {
    /**
     * Namespaces, each with the ids of the endpoints that hear of its jobs. Containment is simply false for
     * {@code triggers} of any other shape, so one malformed row stops no one.
     */
    private static final String ROUTES = """
            select n.id as namespace, o.id as organization, array(
                select w.id from public."Webhook" w
                where o."webhookEnabled" and w."organizationId" = o.id and w."disabledAt" is null
                  and w.triggers @> '["ingest_job.deleted"]'
                  and coalesce((select bool_or(x."namespaceId" = n.id) from public."NamespaceWebhook" x
                                where x."webhookId" = w.id), true)) as endpoints
            from public.namespace n join public.organization o on o.id = n."organizationId"
            """;

    /**
     * Common table expressions that queue an event for each row of {@code gone}, and its deliveries as {@code queued}.
     * They bind the namespace. The body is stored whole, so that every attempt sends the same bytes.
     */
    public static final String ENQUEUE = """
            route as (select *, (now() at time zone 'UTC')::timestamp(3) as at from (%s where n.id = ?) routes),
            events as (
                insert into ingest_gc.event (id, job_id, body)
                select event_id, gone.id, %s
                from (select *, 'evt_' || left(translate(encode(sha256(uuid_send(gen_random_uuid())), 'base64'),
                                                         '+/', '-_'), 25) as event_id
                      from gone) gone, route
                where cardinality(route.endpoints) > 0
                returning id),
            queued as (
                insert into ingest_gc.delivery (event_id, endpoint_id)
                select events.id, endpoint from events, route, unnest(route.endpoints) endpoint returning 1),
            """.formatted(ROUTES, body());

    private static final int PRUNE_BATCH = 2_000;

    /** The deliveries that still wait for something. */
    public record Backlog(long pending, long parked, Duration oldestPending) {
        public static final Backlog EMPTY = new Backlog(0, 0, Duration.ZERO);
    }

    private Outbox() {}

    /** The host's body, byte for byte: {@code to_json} escapes text as JavaScript does. */
    private static String body() {
        return ("format('{\"id\":\"%s\",\"event\":\"ingest_job.deleted\",\"createdAt\":\"%s\",\"data\":{\"id\":%s,"
                        + "\"name\":%s,\"namespaceId\":%s,\"organizationId\":%s,\"status\":\"DELETING\",\"error\":%s,"
                        + "\"createdAt\":\"%s\",\"updatedAt\":\"%2$s\"}}', ")
                + String.join(
                        ", ",
                        "event_id",
                        time("route.at"),
                        json(Ids.JOB.shown("gone.id")),
                        json("gone.name"),
                        json(Ids.NAMESPACE.shown("route.namespace")),
                        json(Ids.ORGANIZATION.shown("route.organization")),
                        json("gone.error"),
                        time("gone.\"createdAt\""))
                + ")";
    }

    private static String json(String text) {
        return "coalesce(to_json(" + text + "), 'null')";
    }

    private static String time(String timestamp) {
        return "to_char(" + timestamp + ", 'YYYY-MM-DD\"T\"HH24:MI:SS.MS\"Z\"')";
    }

    /** How many deliveries each job of these namespaces would cause. */
    public static Map<String, Integer> fanOut(Transaction tx, Collection<String> namespaces) {
        return tx
                .list(
                        ROUTES + "where n.id = any(?::text[])",
                        row -> Map.entry(
                                row.text("namespace"), row.texts("endpoints").size()),
                        (Object) namespaces.toArray(String[]::new))
                .stream()
                .collect(toMap(Map.Entry::getKey, Map.Entry::getValue));
    }

    public static Backlog backlog(Transaction tx) {
        return tx.one(
                """
                select count(*) as pending, extract(epoch from now() - min(created_at))::bigint as age,
                       (select count(*) from ingest_gc.delivery where state = 'parked') as parked
                from ingest_gc.delivery where state = 'pending'
                """,
                row -> new Backlog(row.number("pending"), row.number("parked"), Duration.ofSeconds(row.number("age"))));
    }

    /** What became of one job's webhook at one endpoint. */
    public record Fate(long id, String endpoint, String state, int attempts, String reason) {}

    public static List<Fate> fates(Transaction tx, String job) {
        return tx.list(
                """
                select d.id, d.endpoint_id, d.state, d.attempts, coalesce(d.reason, '') as reason
                from ingest_gc.event e join ingest_gc.delivery d on d.event_id = e.id
                where e.job_id = ? order by d.id
                """,
                row -> new Fate(
                        row.number("id"),
                        row.text("endpoint_id"),
                        row.text("state"),
                        row.integer("attempts"),
                        row.text("reason")),
                job);
    }

    /** Drops one batch of deliveries that finished longer ago than {@code history}; true if there may be more. */
    public static boolean prune(Transaction tx, Duration history) {
        String[] events =
                tx.list("""
                with old as (
                    delete from ingest_gc.delivery where id = any(array(
                        select id from ingest_gc.delivery where finished_at < now() - ?::interval
                        order by finished_at limit ?))
                    returning id, event_id),
                attempts as (delete from ingest_gc.attempt where delivery_id = any(array(select id from old))),
                idle as (
                    delete from ingest_gc.endpoint e where not exists (
                        select from ingest_gc.delivery where state = 'pending' and endpoint_id = e.id offset 0))
                select event_id from old
                """, row -> row.text("event_id"), history, PRUNE_BATCH).toArray(String[]::new);
        if (events.length > 0) {
            tx.run("""
                    delete from ingest_gc.event e where id = any(?::text[])
                    and not exists (select from ingest_gc.delivery where event_id = e.id offset 0)
                    """, (Object) events);
        }
        return events.length == PRUNE_BATCH;
    }
}
