-- Creates the read-only role ingest_gc_reader for support staff. The role can run `status`, `explain`, `history` and
-- `sweep --dry-run`. It cannot read job payloads, webhook bodies, endpoint URLs or secrets. Run this script as an
-- administrator in Agentset's database, after `ingest-gc migrate` and again after each upgrade. Then set the role's
-- password. In psql: \password ingest_gc_reader

do $$
declare
    ours    record;
    lacking text;
begin
    select string_agg(fix, ' ') into lacking from (
        select distinct format('grant %I to %I;', tableowner, current_user) from pg_tables
        where not pg_has_role(tableowner, 'usage')
          and (schemaname in ('ingest_gc', 'ingest_gc_watch') or (schemaname = 'public'
               and tablename in ('organization', 'namespace', 'ingest_job', 'document', 'Webhook', 'NamespaceWebhook')
               and not has_table_privilege(format('public.%I', tablename), 'select with grant option')))
        union all
        select format('alter role %I createrole;', rolname) from pg_roles
        where rolname = current_user and not (rolsuper or rolcreaterole)
            and to_regrole('ingest_gc_reader') is null) fixes (fix);
    if lacking is not null then
        raise insufficient_privilege using message =
            'Nothing was changed. A role with more privileges must first run: ' || lacking;
    end if;

    if to_regrole('ingest_gc_reader') is null then
        create role ingest_gc_reader login;
    end if;
    -- An administrator who is not a superuser must be a member of the role in order to remove its privileges later.
    if not pg_has_role('ingest_gc_reader', 'usage') then
        begin
            execute format('grant ingest_gc_reader to %I', current_user);
        exception when insufficient_privilege then
            raise notice 'Only the role that created ingest_gc_reader, or a superuser, will be able to drop it.';
        end;
    end if;

    grant usage on schema public to ingest_gc_reader;
    grant select (id, name, status, "totalIngestJobs", "webhookEnabled") on public.organization to ingest_gc_reader;
    grant select (id, "organizationId", status, "totalIngestJobs", "totalDocuments")
        on public.namespace to ingest_gc_reader;
    grant select (id, "namespaceId", "externalId", status, "updatedAt") on public.ingest_job to ingest_gc_reader;
    grant select ("ingestJobId", "namespaceId", status, "updatedAt") on public.document to ingest_gc_reader;
    grant select (id, "organizationId", triggers, "disabledAt") on public."Webhook" to ingest_gc_reader;
    grant select ("namespaceId", "webhookId") on public."NamespaceWebhook" to ingest_gc_reader;

    -- Grant access to every column in the schema ingest_gc, except for the undo copies and the webhook bodies.
    for ours in
        select nspname, relname, string_agg(quote_ident(attname), ', ') as columns
        from pg_namespace s join pg_class c on relnamespace = s.oid join pg_attribute on attrelid = c.oid
        where nspname = 'ingest_gc' and relkind = 'r' and attnum > 0 and not attisdropped
          and relname || '.' || attname not in ('collected_job.fields', 'event.body')
        group by 1, 2
    loop
        grant usage on schema ingest_gc to ingest_gc_reader;
        execute format('grant select (%s) on ingest_gc.%I to ingest_gc_reader', ours.columns, ours.relname);
    end loop;
    if not found then
        raise notice 'There is no schema ingest_gc yet. Run this again after `ingest-gc migrate` or the first sweep.';
    end if;

    if to_regnamespace('ingest_gc_watch') is not null then
        grant usage on schema ingest_gc_watch to ingest_gc_reader;
        grant select on all tables in schema ingest_gc_watch to ingest_gc_reader;
    end if;
end $$;
