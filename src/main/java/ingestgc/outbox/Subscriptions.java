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

/** Which endpoints hear of a namespace's jobs. */
public final class Subscriptions {
    /**
     * The ids of the endpoints of namespace n in organization o. Containment is simply false for {@code triggers} of
     * any other shape, so one malformed row stops no one.
     */
    public static final Sql ENDPOINTS = Sql.of("""
            array(select w.id from public."Webhook" w
                  where w."organizationId" = o.id and {usable}
                    and w.triggers @> '["ingest_job.deleted"]'
                    and coalesce((select bool_or(x."namespaceId" = n.id) from public."NamespaceWebhook" x
                                  where x."webhookId" = w.id), true))
            """).with("usable", Endpoints.IS_USABLE);

    private Subscriptions() {}

    /** How many deliveries each job of these namespaces would cause. */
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

    /** Refuses an id that no endpoint has. */
    public static void requireEndpoint(SqlExecutor db, String id) {
        SafetyChecks.requireVisible(db, WEBHOOK);
        if (Sql.of(selectOne().from(WEBHOOK).where(WEBHOOK.ID.eq(id))).run(db) == 0) {
            throw new UsageException("no endpoint has the id " + id);
        }
    }
}
