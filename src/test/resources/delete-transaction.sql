set transaction isolation level read committed;
select set_config('row_security', exists (select from pg_policy where polname ^@ 'ingest_gc')::text, true),
       case current_setting('synchronous_commit') when 'off' then set_config('synchronous_commit', 'local', true) end,
       (select count(set_config(split_part(setting, '=', 1), split_part(setting, '=', 2), true))
        from unnest('{lock_timeout=200,statement_timeout=2000,idle_in_transaction_session_timeout=1000,max_parallel_workers_per_gather=0,jit=off,extra_float_digits=3,intervalstyle=postgres,timezone=UTC,lc_monetary=C,array_nulls=on,xmloption=content,cpu_operator_cost=0,seq_page_cost=0,random_page_cost=1e-9,cpu_index_tuple_cost=1e-12,enable_seqscan=off,enable_bitmapscan=off,enable_hashjoin=off,enable_mergejoin=off}'::text[]) setting)
;
select num_nulls(set_config('ingest_gc.batch', cast('00000000-0000-0000-0000-000000000002' as uuid)::text, true),
                 set_config('ingest_gc.jobs', (select cast('{"j1"}' as text[])::text[])::text[]::text, true),
                 set_config('ingest_gc.namespaces', (select cast('{"n1"}' as text[])::text[])::text[]::text, true),
                 set_config('ingest_gc.organizations', (select cast('{"o1"}' as text[])::text[])::text[]::text, true),
                 set_config('ingest_gc.owner_to_await', (select cast('{}' as text[])::text[])::text[]::text, true),
                 set_config('ingest_gc.columns', (select cast('{"id","namespaceId","tenantId","externalId","status","name","error","payload","config","workflowRunsIds","queuedAt","preProcessingAt","processingAt","completedAt","failedAt","createdAt","updatedAt"}' as text[])::text[])::text[]::text, true));
set constraints all immediate;
do $$ begin
    perform from (select 1 from pg_advisory_xact_lock_shared(x'6763706175736564'::bigint)) barrier;
    set local lock_timeout = 1;
    execute format('prepare %1$I as
        with a as (delete from public.ingest_job), b as (delete from public.document),
             c as (delete from public.namespace), d as (delete from public.organization),
             e as (delete from ingest_gc.batch), f as (delete from ingest_gc.collected),
             g as (delete from ingest_gc.copy), h as (delete from ingest_gc.owed)
        select from public."Webhook", public."NamespaceWebhook", ingest_gc.hold, ingest_gc.lease, ingest_gc.noted
        where false; deallocate %1$I', current_setting('ingest_gc.batch'));
    set local lock_timeout = 200;
    insert into ingest_gc.owner (namespace_id, organization_id) select * from unnest((select current_setting('ingest_gc.namespaces')::text[])::text[], (select current_setting('ingest_gc.organizations')::text[])::text[]) asked (id, organization)
    on conflict (namespace_id) do update set gone_since = null, erased = false;
exception when lock_not_available or deadlock_detected then
    raise sqlstate 'GC000' using message = 'locked ' || sqlerrm;
end $$;
do $$ declare problems text; begin
    if (select "ingest_gc"."lease"."holder" from "ingest_gc"."lease") is distinct from cast('00000000-0000-0000-0000-000000000001' as uuid) then
        raise sqlstate 'GC000' using message = 'lease-lost';
    elsif exists (select 1 as "one" from "ingest_gc"."hold" as "h" where ("h"."kind" = 'everything' and ("h"."until" is null or "h"."until" > clock_timestamp()))) then
        raise sqlstate 'GC000' using message = 'paused';
    end if;
    select string_agg(distinct problem, '; ') into problems from (select 'row-level security' as check,
       format('row-level security on %s could hide rows from %I', name, current_user) as problem,
       case when restricted is not null
            then format('-- Limit the restrictive policy %I to other roles, or run as the owner of the table.%s'
                        '-- Or, as a superuser: alter role %I bypassrls;', restricted, chr(10), current_user)
            else format('drop policy if exists %1$I on public.%2$I;%4$screate policy %1$I on public.%2$I to %3$I using (true);',
                        'ingest_gc_' || current_user, name, current_user, chr(10)) end as fix
from unnest(array['organization', 'namespace', 'ingest_job', 'document', 'Webhook', 'NamespaceWebhook']) name, to_regclass('public.' || quote_ident(name)) tab, lateral (
    select min(polname::text) filter (where not polpermissive) as restricted,
           bool_or(polname ^@ 'ingest_gc' and polcmd = '*' and pg_get_expr(polqual, tab) = 'true') as open
    from pg_policy where polrelid = tab
     and exists (select from unnest(polroles) role where role = 0 or pg_has_role(role, 'usage'))) policies
where row_security_active(tab) and (restricted is not null or open is not true)
 union all (with keys as (
    select oid, conname, conrelid, conparentid = 0 as declared,
           pg_get_constraintdef(oid) like '% NOT ENFORCED%' as unenforced,
           coalesce(pg_partition_root(conrelid), conrelid) = 'public.document'::regclass
               and pg_get_constraintdef(oid) like 'FOREIGN KEY ("ingestJobId") REFERENCES %(id)%'
               and (conparentid <> 0 or (conrelid, confrelid) = ('public.document'::regclass, 'public.ingest_job'::regclass))
               as documents
    from pg_constraint
    where contype = 'f' and coalesce(pg_partition_root(confrelid), confrelid) = 'public.ingest_job'::regclass)
select 'foreign keys', format('the unknown table %s references ingest_job through %I', child.identity, conname),
       format('-- Use an ingest-gc that knows this table. Only if its rows may outlive their jobs:%s'
              '-- alter table %s drop constraint %I;', chr(10), child.identity, conname)
from keys, pg_identify_object('pg_class'::regclass, conrelid, 0) child where declared and not documents
union all
select 'foreign keys', 'the foreign key from document to ingest_job is not enforced', fix from (
    select format('alter table public.document alter constraint %I enforced;', conname)
    from keys where documents and declared and unenforced
    union
    select format('alter table %s enable trigger all;', tgrelid::regclass) from pg_trigger
    where tgconstraint = any(array(select oid from keys where documents)) and tgenabled not in ('O', 'A')
    union
    select '-- Leave session_replication_role at its default.'
    where current_setting('session_replication_role') = 'replica') fixes (fix)
union all
select 'foreign keys', 'the foreign key from document to ingest_job is missing',
       'alter table public.document add foreign key ("ingestJobId") references public.ingest_job'
       ' on update cascade on delete cascade not valid;'
where not exists (select from keys where documents)
union all
select 'foreign keys', format('%s inherits from %s, but not its foreign keys', inhrelid::regclass, inhparent::regclass),
       format('-- alter table %s no inherit %s;', inhrelid::regclass, inhparent::regclass)
from pg_inherits
where inhparent in ('public.document'::regclass, 'public.ingest_job'::regclass) and pg_partition_root(inhrelid) is null
) union all select 'index', format('no index on %s starts with %s', tab, col),
       format('create index concurrently on public.%s (%I);', tab, col)
from (values ('ingest_job', 'id'), ('document', 'ingestJobId')) needed (tab, col)
where not exists (
    select from pg_index
    where indrelid = ('public.' || tab)::regclass and indisvalid and indpred is null
      and pg_index_column_has_property(indexrelid, 1, 'orderable')
      and (indkey[0], indcollation[0]) = (
          select attnum, attcollation from pg_attribute where attrelid = indrelid and attname = col)
    offset 0)
 union all select 'rewrite rules', format('the rule %I rewrites each %s of %s', rulename, statement, tab),
       format('-- Only if Agentset can do without it:%s-- alter table public.%s disable rule %I;', chr(10), tab, rulename)
from (values ('ingest_job', 'DELETE', '4'), ('namespace', 'UPDATE', '2'), ('organization', 'UPDATE', '2')) ours (tab, statement, event)
join pg_rewrite on ev_class = ('public.' || tab)::regclass and ev_type = event::"char" and ev_enabled in ('O', 'A')
) hazards;
    if problems is not null then
        raise sqlstate 'GC000' using message = 'unsafe ' || problems;
    end if;
end $$;
do $$ declare awaited text[] := current_setting('ingest_gc.owner_to_await'); begin
    if array(select case when attisdropped then '' else attname::text end from pg_attribute where attrelid = 'public.ingest_job'::regclass and attnum > 0 order by attnum) <> current_setting('ingest_gc.columns')::text[] then
        raise sqlstate 'GC000' using message = 'columns-changed';
    elsif awaited <> '{}' then
        set local lock_timeout = 150;
        execute format('select from public.%I where id = $1 for no key update', awaited[1]) using awaited[2];
        perform from unnest((select current_setting('ingest_gc.namespaces')::text[])::text[], (select current_setting('ingest_gc.organizations')::text[])::text[]) asked (id, organization), lateral (select from public.namespace where id = asked.id for no key update skip locked) n;
        perform from unnest((select current_setting('ingest_gc.namespaces')::text[])::text[], (select current_setting('ingest_gc.organizations')::text[])::text[]) asked (id, organization), lateral (
            select from public.organization where id = asked.organization for no key update skip locked) o;
    end if;
exception when lock_not_available then
    raise sqlstate 'GC000' using message = 'busy';
end $$;
select num_nulls(set_config('ingest_gc.locked',
    array(select j.id from public.ingest_job j where j.id = any((select current_setting('ingest_gc.jobs')::text[])::text[]) and not exists (select from (select null as id offset 0) nothing where nothing.id = j.id) and ((("j"."status" in ('CANCELLED', 'COMPLETED', 'FAILED') and "j"."updatedAt" < case "j"."status" when 'FAILED' then timestamp '2026-01-01T03:00:00' when 'CANCELLED' then timestamp '2026-01-01T03:00:00' else timestamp '2026-01-01T03:00:00' end)) is true) for update skip locked)::text, true));
with owners as materialized (
    select n.id, o.id as organization, array(select w.id from public."Webhook" w
      where o."webhookEnabled" and w."organizationId" = o.id and w."disabledAt" is null
        and w.triggers @> '["ingest_job.deleted"]'
        and coalesce((select bool_or(x."namespaceId" = n.id) from public."NamespaceWebhook" x
                      where x."webhookId" = w.id), true))
 as endpoints
    from unnest((select current_setting('ingest_gc.namespaces')::text[])::text[], (select current_setting('ingest_gc.organizations')::text[])::text[]) asked (id, organization), lateral (select "id", "organizationId", "status", "totalIngestJobs" from public.namespace where id = asked.id offset 0) n,
lateral (select "id", "status", "totalIngestJobs", "webhookEnabled" from public.organization where id = n."organizationId" offset 0) o
    where o.id = asked.organization and ((("n"."status" = 'ACTIVE' and "o"."status" = 'ACTIVE' and not ((((select exists (select from ingest_gc.hold h where h.kind = 'namespace' and h.min_age = '0'))
 and exists (select from ingest_gc.hold h where h.kind = 'namespace' and h.id = n.id and h.min_age = '0' and ("h"."until" is null or "h"."until" > clock_timestamp()) offset 0))) or (((select exists (select from ingest_gc.hold h where h.kind = 'organization' and h.min_age = '0'))
 and exists (select from ingest_gc.hold h where h.kind = 'organization' and h.id = o.id and h.min_age = '0' and ("h"."until" is null or "h"."until" > clock_timestamp()) offset 0)))))) is true)),
gone as (
    delete from public.ingest_job j
    where j.id = any((select current_setting('ingest_gc.locked')::text[])::text[]) and not exists (select from (select null as id offset 0) nothing where nothing.id = j.id) and ((("j"."status" in ('CANCELLED', 'COMPLETED', 'FAILED') and (not exists (select from public.document d where d."ingestJobId" = j.id offset 0)) and "j"."updatedAt" < case "j"."status" when 'FAILED' then timestamp '2026-01-01T03:00:00' when 'CANCELLED' then timestamp '2026-01-01T03:00:00' else timestamp '2026-01-01T03:00:00' end and true and not ((((select exists (select from ingest_gc.hold h where h.kind = 'job' and h.min_age = '0'))
 and exists (select from ingest_gc.hold h where h.kind = 'job' and h.id = j.id and h.min_age = '0' and ("h"."until" is null or "h"."until" > clock_timestamp()) offset 0))) or (((select exists (select from ingest_gc.hold h where h.kind = 'job' and h.min_age > '0'))
 and exists (select from ingest_gc.hold h where h.kind = 'job' and h.id = j.id and h.min_age > '0' and (("h"."until" is null or "h"."until" > clock_timestamp()) and (j."updatedAt" > now() at time zone 'UTC' - h.min_age)) offset 0))) or (((select exists (select from ingest_gc.hold h where h.kind = 'namespace' and h.min_age > '0'))
 and exists (select from ingest_gc.hold h where h.kind = 'namespace' and h.id = j."namespaceId" and h.min_age > '0' and (("h"."until" is null or "h"."until" > clock_timestamp()) and (j."updatedAt" > now() at time zone 'UTC' - h.min_age)) offset 0))) or (((select exists (select from ingest_gc.hold h where h.kind = 'organization' and h.min_age > '0'))
 and exists (select from ingest_gc.hold h where h.kind = 'organization' and h.id = (select "organizationId" from public.namespace where id = j."namespaceId") and h.min_age > '0' and (("h"."until" is null or "h"."until" > clock_timestamp()) and (j."updatedAt" > now() at time zone 'UTC' - h.min_age)) offset 0)))))) is true) and (j."namespaceId" in (select id from owners)) is true
    returning j.id, j."namespaceId" as namespace, j.status::text, "j"."externalId" as external_id,
              j.name, j.error, j."createdAt", array["j"."id"::text, "j"."namespaceId"::text, "j"."tenantId"::text, "j"."externalId"::text, "j"."status"::text, "j"."name"::text, "j"."error"::text, "j"."payload"::text, "j"."config"::text, "j"."workflowRunsIds"::text, "j"."queuedAt"::text, "j"."preProcessingAt"::text, "j"."processingAt"::text, "j"."completedAt"::text, "j"."failedAt"::text, "j"."createdAt"::text, "j"."updatedAt"::text]::text[] as fields),
copies as (
    insert into ingest_gc.copy (job_id, batch_id, namespace_id, fields)
    select id, (select current_setting('ingest_gc.batch')::uuid), namespace, fields from gone where true),
owed as (
    insert into ingest_gc.owed (job_id, namespace_id, organization_id, name, error, created_at, endpoints, kept_until)
    select gone.id, namespace, organization, name, error, "createdAt", endpoints, (now() + 'PT720H'::interval)
    from owners join gone on namespace = owners.id where cardinality(endpoints) > 0
    returning cardinality(endpoints) as deliveries),
collected as (
    insert into ingest_gc.collected (batch_id, namespace_id, organization_id, run_id, jobs, job_ids, statuses,
                                     external_ids, kept_until, restorable_until, columns, relation)
    select (select current_setting('ingest_gc.batch')::uuid), namespace, (select organization from owners where id = namespace), cast('00000000-0000-0000-0000-000000000001' as uuid), count(*),
           array_agg(id), array_agg(status), array_agg(external_id), (now() + 'PT720H'::interval),
           case when true then now() + (select 'PT168H'::interval) end,
           case when true then (select current_setting('ingest_gc.columns')::text[])::text[] end, 'public.ingest_job'::regclass
    from gone group by namespace returning namespace_id, jobs)
insert into ingest_gc.batch (id, run_id, outcome, namespace_ids, jobs, queued)
select (select current_setting('ingest_gc.batch')::uuid), cast('00000000-0000-0000-0000-000000000001' as uuid), 'committed', array(select namespace_id from collected), array(select jobs from collected),
       (select coalesce(sum(deliveries), 0) from owed);
do $$ declare busy text; begin
    select string_agg(case when n.id is not null and o.id is null then 'o' else 'n' end || position, ' ') into busy
    from (select * from unnest((select current_setting('ingest_gc.namespaces')::text[])::text[], (select current_setting('ingest_gc.organizations')::text[])::text[]) with ordinality asked (id, organization, position)
          where id = any((select namespace_ids from ingest_gc.batch where id = (select current_setting('ingest_gc.batch')::uuid))::text[]) offset 0) asked
    left join lateral (select "id", "organizationId", "status", "totalIngestJobs" from public.namespace where id = asked.id for no key update skip locked) n on true
    left join lateral (select "id", "status", "totalIngestJobs", "webhookEnabled" from public.organization where id = n."organizationId" for no key update skip locked) o on true
    where (o.id = asked.organization and ((("n"."status" = 'ACTIVE' and "o"."status" = 'ACTIVE' and not ((((select exists (select from ingest_gc.hold h where h.kind = 'namespace' and h.min_age = '0'))
 and exists (select from ingest_gc.hold h where h.kind = 'namespace' and h.id = n.id and h.min_age = '0' and ("h"."until" is null or "h"."until" > clock_timestamp()) offset 0))) or (((select exists (select from ingest_gc.hold h where h.kind = 'organization' and h.min_age = '0'))
 and exists (select from ingest_gc.hold h where h.kind = 'organization' and h.id = o.id and h.min_age = '0' and ("h"."until" is null or "h"."until" > clock_timestamp()) offset 0)))))) is true)) is not true;
    if busy is not null then
        raise sqlstate 'GC000' using message = 'busy ' || busy;
    end if;
end $$;
with recorded as (select * from ingest_gc.batch where id = (select current_setting('ingest_gc.batch')::uuid)),
change as materialized (
    select changed.*, ((select current_setting('ingest_gc.organizations')::text[])::text[])[array_position((select current_setting('ingest_gc.namespaces')::text[])::text[], changed.id)] as organization
    from recorded, unnest(namespace_ids, recorded.jobs) changed (id, jobs)),
namespaces as (
    update public.namespace n
    set "totalIngestJobs" = "totalIngestJobs" - (select jobs from change where change.id = n.id),
        "updatedAt" = now() at time zone 'UTC'
    where id = any(array(select id from change)) returning 'namespace' as kind, id, "totalIngestJobs" as total),
organizations as (
    update public.organization o
    set "totalIngestJobs" = "totalIngestJobs" - (select sum(jobs) from change where organization = o.id)
    where id = any(array(select organization from change)) returning 'organization', id, "totalIngestJobs")
select namespace_ids, jobs, queued, extract(epoch from clock_timestamp() - at) * 1e9 as nanos,
       array(select kind || ' ' || total || ' ' || id from (table namespaces union all table organizations) counters
             where total < 0) as negatives
from recorded;
commit
