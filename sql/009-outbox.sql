-- The deleting transaction writes its own events and deliveries, and a throttled endpoint has a rate.

-- What was still owed becomes events and deliveries. A logical subscriber gets those from its publisher.
lock table ingest_gc.owed;
with taken as materialized (
    select *, 'evt_' || left(translate(encode(sha256(uuid_send(gen_random_uuid())), 'base64'), '+/', '-_'), 25) as event_id,
           (deleted_at at time zone 'UTC')::timestamp(3) as at, 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"' as iso
    from ingest_gc.owed
    where not exists (select from pg_subscription_rel where srrelid = 'ingest_gc.delivery'::regclass)),
events as (
    insert into ingest_gc.event (id, job_id, namespace_id, organization_id, body)
    select event_id, job_id, namespace_id, organization_id, format(
        '{"id":"%s","event":"ingest_job.deleted","createdAt":"%s","data":{"id":%s,"name":%s,"namespaceId":%s,'
        '"organizationId":%s,"status":"DELETING","error":%s,"createdAt":"%s","updatedAt":"%2$s"}}',
        event_id, to_char(at, iso), to_json(regexp_replace(job_id, '^(job_)?', 'job_')),
        coalesce(to_json(left(name, 5242880)), 'null'), to_json(regexp_replace(namespace_id, '^(ns_)?', 'ns_')),
        to_json(regexp_replace(organization_id, '^(org_)?', 'org_')), coalesce(to_json(left(error, 5242880)), 'null'),
        to_char(created_at, iso))
    from taken)
insert into ingest_gc.delivery (event_id, endpoint_id, ready, created_at, kept_until)
select event_id, unnest(endpoints), true, deleted_at, kept_until from taken;
drop table ingest_gc.owed;

-- Erasure pages through a namespace's bodies.
drop index ingest_gc.event_namespace_id_idx;
create index on ingest_gc.event (namespace_id, job_id) where body is not null;

-- `pause`, `restore` and `erase` wait for the claims that stand.
create index delivery_claimed on ingest_gc.delivery (id) where claim is not null;

-- The most requests a second, since the endpoint asked us to slow down. Null if there is no such limit.
alter table ingest_gc.endpoint drop concurrency, add rate double precision;

alter table ingest_gc.endpoint rename paused_until to wait_until;
alter index ingest_gc.endpoint_paused_until_idx rename to endpoint_wait_until_idx;
alter table ingest_gc.delivery rename forgiven to uncounted_attempts;
alter table ingest_gc.run rename usual to scheduled;
alter table ingest_gc.run drop narrowed;

-- A logical subscriber is migrated first, and then no longer knows the old names. This sends it those values again.
update ingest_gc.endpoint set wait_until = wait_until where true;
update ingest_gc.delivery set uncounted_attempts = uncounted_attempts where uncounted_attempts > 0;
update ingest_gc.run set scheduled = false where not scheduled;

-- A role that was granted the endpoints column by column gets the new one too.
do $$
declare
    reader text;
begin
    for reader in
        select case grantee when 0 then 'public' else grantee::regrole::text end from pg_attribute, aclexplode(attacl)
        where attrelid = 'ingest_gc.endpoint'::regclass and attname = 'wait_until' and privilege_type = 'SELECT'
    loop
        execute format('grant select (rate) on ingest_gc.endpoint to %s', reader);
    end loop;
end $$;
