-- Creates the role ingest_gc, which has only the privileges that ingest-gc needs. Run this script as an administrator
-- in Agentset's database. It is safe to run more than once, in several databases, or after a sweep has run as another
-- role. Then set the role's password. In psql: \password ingest_gc

do $$
declare
    existing record;
    lacking  text;
begin
    -- Check that the current role has the privileges that this script needs. Only the owner of Agentset's tables, or a
    -- role with the grant option, can grant privileges on them.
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
    -- The administrator of a managed database is not a superuser, and must be a member of a role to transfer a schema
    -- to it. The grant uses the administrator's name, because "to current_user" crashes some Supabase servers.
    if not pg_has_role('ingest_gc', 'usage') then
        execute format('grant ingest_gc to %I', current_user);
    end if;
    create schema if not exists ingest_gc authorization ingest_gc;
    alter schema ingest_gc owner to ingest_gc;
    for existing in select tablename from pg_tables where schemaname = 'ingest_gc' loop
        execute format('alter table ingest_gc.%I owner to ingest_gc', existing.tablename);
    end loop;

    -- Let the owner of Agentset's tables read the new schema, so that it can still dump the whole database. Each
    -- migration repeats these grants for the tables that it creates.
    execute format('grant usage on schema ingest_gc to %1$s; grant select on all tables in schema ingest_gc to %1$s;'
                   'grant select on all sequences in schema ingest_gc to %1$s',
                   (select relowner::regrole from pg_class where oid = 'public.ingest_job'::regclass));

    grant usage on schema public to ingest_gc;
    grant select (id, status, "totalIngestJobs", "webhookEnabled"), update ("totalIngestJobs")
        on public.organization to ingest_gc;
    grant select (id, "organizationId", status, "totalIngestJobs"), update ("totalIngestJobs", "updatedAt")
        on public.namespace to ingest_gc;
    -- ingest-gc never updates a job, but SELECT FOR UPDATE requires the UPDATE privilege on at least one column.
    grant select (id, "namespaceId", status, name, error, "createdAt", "updatedAt"), update ("updatedAt"), delete
        on public.ingest_job to ingest_gc;
    grant select ("ingestJobId") on public.document to ingest_gc;
    grant select (id, "organizationId", url, secret, triggers, "disabledAt") on public."Webhook" to ingest_gc;
    grant select ("namespaceId", "webhookId") on public."NamespaceWebhook" to ingest_gc;

    -- Required to save an undo copy of each deleted job for `restore`. This grant lets the role read customers'
    -- payloads. Omit it if you set `undo-window: 0`.
    grant select on public.ingest_job to ingest_gc;
    -- Required to detect missing documents. Omit these two grants if you set `max-missing-documents: 100%`.
    grant select ("totalDocuments") on public.namespace to ingest_gc;
    grant select ("namespaceId", status, "updatedAt") on public.document to ingest_gc;
    -- Optional: allows `reconcile --counters documents`, which corrects document counters that Agentset left too high.
    grant select ("totalDocuments"), update ("totalDocuments") on public.namespace, public.organization to ingest_gc;

    -- Optional: allows `history` to show external ids, and output tables to show the names of organizations.
    grant select ("externalId") on public.ingest_job to ingest_gc;
    grant select (name) on public.organization to ingest_gc;
end $$;

-- `restore`, `reconcile --counters pages` and the setting max-replica-lag need additional grants, which
-- `ingest-gc doctor` prints.
