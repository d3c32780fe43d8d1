-- A role with just the privileges that ingest-gc needs. Run this as an administrator in Agentset's database,
-- then give the role a password: in psql, \password ingest_gc
-- It can be run again, in several databases, and after a first sweep as another role.

do $$
declare
    existing record;
    lacking  text;
begin
    -- Only the owner of Agentset's tables, or a role that it gave the right to, can grant privileges on them.
    select string_agg(fix, ' ') into lacking from (
        select distinct format('grant %I to %I;', tableowner, current_user) from pg_tables
        where schemaname = 'public' and not pg_has_role(tableowner, 'usage')
          and tablename in ('organization', 'namespace', 'ingest_job', 'document', 'Webhook', 'NamespaceWebhook')
          and not (select bool_and(has_table_privilege(format('public.%I', tablename),
              privilege || ' with grant option'))
                   from unnest(array['select', 'update', 'delete']) privilege)
        union all
        select format('alter role %I createrole;', rolname) from pg_roles
        where rolname = current_user and not (rolsuper or rolcreaterole) and to_regrole('ingest_gc') is null
        union all
        select format('grant create on database %I to %I;', current_database(), current_user)
        where not has_database_privilege(current_database(), 'create')) fixes (fix);
    if lacking is not null then
        raise insufficient_privilege using message =
            'Nothing was changed. A role with more privileges must first run: ' || lacking;
    end if;

    if to_regrole('ingest_gc') is null then
        create role ingest_gc login;
    end if;
    -- A managed database's administrator is no superuser, and must be a member to hand over a schema.
    -- The role is named, because some Supabase servers crash on "to current_user".
    if not pg_has_role('ingest_gc', 'usage') then
        execute format('grant ingest_gc to %I', current_user);
    end if;
    create schema if not exists ingest_gc authorization ingest_gc;
    alter schema ingest_gc owner to ingest_gc;
    for existing in select tablename from pg_tables where schemaname = 'ingest_gc' loop
        execute format('alter table ingest_gc.%I owner to ingest_gc', existing.tablename);
    end loop;

    -- Agentset's own role must go on being able to dump the whole database. Each migration repeats this for its new
    -- tables.
    execute format('grant usage on schema ingest_gc to %1$s; grant select on all tables in schema ingest_gc to %1$s;'
                   'grant select on all sequences in schema ingest_gc to %1$s',
                   (select relowner::regrole from pg_class where oid = 'public.ingest_job'::regclass));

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

    -- To keep a copy of each job, for `restore`. The role can then read customers' payloads. With `undo-window: 0`,
    -- leave it out.
    grant select on public.ingest_job to ingest_gc;
    -- To notice missing documents. With `max-missing-documents: 100%`, leave these two out.
    grant select ("totalDocuments") on public.namespace to ingest_gc;
    grant select ("namespaceId", status, "updatedAt") on public.document to ingest_gc;
    -- Optional: `reconcile --counters documents`, which corrects a counter that Agentset has left too high.
    grant select ("totalDocuments"), update ("totalDocuments") on public.namespace, public.organization to ingest_gc;

    -- Optional: show external ids in `history`, and organizations' names in tables.
    grant select ("externalId") on public.ingest_job to ingest_gc;
    grant select (name) on public.organization to ingest_gc;
end $$;

-- `doctor` prints the grants for `restore`, for `reconcile --counters pages` and for max-replica-lag.
