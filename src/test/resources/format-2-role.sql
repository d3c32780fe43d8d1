-- A role with just the privileges that ingest-gc needs. Run this as an administrator in Agentset's database,
-- then give the role a password: in psql, \password ingest_gc

create role ingest_gc login;
-- A managed database's administrator is no superuser, and must be a member to hand over a schema.
grant ingest_gc to current_user;
create schema ingest_gc authorization ingest_gc;

grant usage on schema public to ingest_gc;
grant select (id, status, "totalIngestJobs", "webhookEnabled"), update ("totalIngestJobs")
    on public.organization to ingest_gc;
grant select (id, "organizationId", status, "totalIngestJobs"), update ("totalIngestJobs", "updatedAt")
    on public.namespace to ingest_gc;
-- No job is ever updated, but locking one with FOR UPDATE asks for UPDATE on some column.
grant select (id, "namespaceId", status, name, error, "createdAt", "updatedAt"), update ("updatedAt"), delete
    on public.ingest_job to ingest_gc;
grant select ("ingestJobId") on public.document to ingest_gc;
grant select (id, "organizationId", url, secret, triggers, "disabledAt") on public."Webhook" to ingest_gc;
grant select ("namespaceId", "webhookId") on public."NamespaceWebhook" to ingest_gc;

-- Only for max-replica-lag:
-- grant pg_read_all_stats to ingest_gc;
