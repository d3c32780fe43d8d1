package ingestgc.outbox;

import static org.jooq.impl.DSL.inline;

import ingestgc.db.Sql;
import ingestgc.host.IdKind;

/** The body of {@code ingest_job.deleted}: Agentset's, byte for byte. {@code to_json} escapes as JavaScript does. */
public final class EventBody {
    /** A larger body is parked unread, so that memory is bounded in bytes. */
    static final int MAX_BYTES = 5 << 20;

    /**
     * The body, over the columns event_id, job_id, name, namespace_id, organization_id, error and created_at. A name or
     * an error is cut off at the limit, since such a body is never sent.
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
