package ingestgc.outbox;

import static ingestgc.host.HostTables.WEBHOOK;
import static java.util.stream.Collectors.toMap;
import static org.jooq.impl.DSL.selectOne;

import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import ingestgc.host.HostTables;
import ingestgc.input.UsageException;
import ingestgc.safety.SafetyChecks;
import java.util.Collection;
import java.util.Map;

/** Looks up the webhook endpoints that are notified when a job in a namespace is deleted. */
public final class Subscriptions {
    /**
     * An SQL expression for the array of ids of the enabled endpoints that subscribe to job deletions in namespace
     * {@code n} of organization {@code o}. If an endpoint's {@code triggers} value is malformed, the containment test
     * is false rather than an error, so other endpoints are unaffected.
     */
    public static final Sql ENDPOINTS = Sql.of("""
            array(select w.id from public."Webhook" w
                  where w."organizationId" = o.id and {usable}
                    and w.triggers @> '["ingest_job.deleted"]'
                    and coalesce((select bool_or(x."namespaceId" = n.id) from public."NamespaceWebhook" x
                                  where x."webhookId" = w.id), true))
            """).with("usable", Endpoints.IS_USABLE);

    private Subscriptions() {}

    /**
     * Returns, for each namespace, the number of webhook deliveries that deleting one of its jobs would queue.
     * Namespaces whose organization has webhooks disabled are omitted.
     */
    public static Map<String, Integer> fanOut(SqlExecutor db, Collection<String> namespaces) {
        record FanOut(String id, int endpoints) {}
        return Sql.of("""
                select n.id, cardinality({endpoints}) as endpoints
                from unnest({ids}) asked (id), {owners} where o."webhookEnabled"
                """)
                .with("owners", HostTables.ownersOf("asked.id"))
                .with("endpoints", ENDPOINTS)
                .with("ids", namespaces)
                .list(db, FanOut.class)
                .stream()
                .collect(toMap(FanOut::id, FanOut::endpoints));
    }

    /**
     * Checks that Agentset has a webhook endpoint with the given id.
     *
     * @throws UsageException if there is no such endpoint
     */
    public static void requireEndpoint(SqlExecutor db, String id) {
        SafetyChecks.requireVisible(db, WEBHOOK);
        if (Sql.of(selectOne().from(WEBHOOK).where(WEBHOOK.ID.eq(id))).run(db) == 0) {
            throw new UsageException("no endpoint has the id " + id);
        }
    }
}
