package ingestgc.outbox;

import static org.jooq.impl.DSL.inline;

import ingestgc.db.Sql;
import ingestgc.host.IdKind;

/**
 * SQL expressions that build the JSON body of an {@code ingest_job.deleted} webhook. The body is identical, byte for
 * byte, to the body that Agentset would send. PostgreSQL's {@code to_json} escapes strings in the same way as
 * JavaScript.
 */
public final class EventBody {
    /**
     * The maximum size of a webhook body, in bytes. To bound memory use, a delivery with a larger body is set aside for
     * an operator (parked), and the body is never loaded.
     */
    static final int MAX_BYTES = 5 << 20;

    /**
     * An SQL expression that builds the JSON body of a webhook. It reads the columns {@code event_id}, {@code job_id},
     * {@code name}, {@code namespace_id}, {@code organization_id}, {@code error} and {@code created_at}.
     *
     * <p>A huge name or error is truncated, to limit the size of the body. Customers never see the truncated text,
     * because the body still exceeds {@link #MAX_BYTES} and is not sent.
     */
    public static final Sql JSON = Sql.of("""
            format('{"id":"%s","event":"ingest_job.deleted","createdAt":"%s","data":{"id":%s,"name":%s,'
                   '"namespaceId":%s,"organizationId":%s,'
                   '"status":"DELETING","error":%s,"createdAt":"%s","updatedAt":"%2$s"}}',
                   event_id, to_char((now() at time zone 'UTC')::timestamp(3), {time}), to_json({job}),
                   coalesce(to_json(left(name, {largest})), 'null'), to_json({namespace}), to_json({organization}),
                   coalesce(to_json(left(error, {largest})), 'null'), to_char(created_at, {time}))
            """)
            .with("largest", inline(MAX_BYTES))
            .with("time", inline("YYYY-MM-DD\"T\"HH24:MI:SS.MS\"Z\""))
            .with("job", IdKind.JOB.withPrefix("job_id"))
            .with("namespace", IdKind.NAMESPACE.withPrefix("namespace_id"))
            .with("organization", IdKind.ORGANIZATION.withPrefix("organization_id"));

    public static final Sql NEW_ID =
            Sql.of("'evt_' || left(translate(encode(sha256(uuid_send(gen_random_uuid())), 'base64'), '+/', '-_'), 25)");

    private EventBody() {}
}
