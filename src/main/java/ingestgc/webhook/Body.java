package ingestgc.webhook;

import static org.jooq.impl.DSL.inline;

import ingestgc.db.Sql;
import ingestgc.host.Ids;

/** The body of {@code ingest_job.deleted}: the host's, byte for byte. {@code to_json} escapes as JavaScript does. */
final class Body {
    /** A larger body is parked unread, so that memory is bounded in bytes. */
    static final int LARGEST = 5 << 20;

    /** Text past that limit is never sent, and could be too long to hold. Over the columns event_id, at, job_id, name, namespace_id, organization_id, error and created_at. */
    static final Sql JSON = Sql.of("""
            format('{"id":"%s","event":"ingest_job.deleted","createdAt":"%s","data":{"id":%s,"name":%s,"namespaceId":%s,\
            "organizationId":%s,"status":"DELETING","error":%s,"createdAt":"%s","updatedAt":"%2$s"}}',
                   event_id, to_char(at, {time}), to_json({job}), coalesce(to_json(left(name, {largest})), 'null'), to_json({namespace}),
                   to_json({organization}), coalesce(to_json(left(error, {largest})), 'null'), to_char(created_at, {time}))
            """)
            .with("largest", inline(LARGEST))
            .with("time", inline("YYYY-MM-DD\"T\"HH24:MI:SS.MS\"Z\""))
            .with("job", Ids.JOB.shown("job_id"))
            .with("namespace", Ids.NAMESPACE.shown("namespace_id"))
            .with("organization", Ids.ORGANIZATION.shown("organization_id"));

    static final Sql NEW_ID =
            Sql.of("'evt_' || left(translate(encode(sha256(uuid_send(gen_random_uuid())), 'base64'), '+/', '-_'), 25)");

    private Body() {}
}
