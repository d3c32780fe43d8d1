-- What the server runs for each batch under the default settings, for reading. It is made from batch.sql,
-- batch-wait.sql and collect.sql by `mvn -q -Dlab=RenderSql`, and differs only in its layout.
do $batch$
declare
  this_batch          constant uuid := current_setting('ingest_gc.batch');
  this_run            constant uuid := current_setting('ingest_gc.run');
  job_columns         constant text[] := current_setting('ingest_gc.columns');
  -- The ids of the batch's jobs, grouped by namespace in the order of batch_namespaces.
  job_ids             constant text[] := current_setting('ingest_gc.jobs');
  batch_namespaces    constant text[] := current_setting('ingest_gc.namespaces');
  batch_organizations constant text[] := current_setting('ingest_gc.organizations');
  -- The table name and id of the namespace or organization whose row lock the batch waits for, or an empty array.
  awaited             constant text[] := current_setting('ingest_gc.awaited');
  -- True for a rehearsal, which tests this block on no jobs. A rehearsal needs no lease and is rolled back.
  rehearsal           constant boolean := current_setting('ingest_gc.rehearsal');

  -- The batch's outcome. Each step first sets it to the outcome that applies if the batch fails in that step.
  result              text;
  began               timestamptz;
  changed_namespaces  text[] := '{}';
  changed_jobs        int[] := '{}';
  restored_ids        text[] := '{}';
  deliveries          int := 0;
  negative_counters   text[];
  busy_owners         text[];
  problems            text;
  namespace_now       text;
  -- If not null, the prefix with which a failure's error message is written to the server's log as a warning.
  log_as              text;
  error_state         text;
  error_text          text;
  error_constraint    text;
  error_column        text;
begin
  -- Catching an exception from this inner block rolls back the block's work and releases its locks, without an error
  -- in the server's log.
  begin
    declare
      run_started           constant timestamp := current_setting('ingest_gc.run_started');
      -- The number of the batch's jobs in each namespace, in the order of batch_namespaces.
      batch_sizes           constant int[] := current_setting('ingest_gc.sizes');
      layout                constant uuid := md5(concat('public.ingest_job'::regclass::oid, job_columns));
      refusal               text;
      next_job              int := 1;
      organization_now      text;
      endpoint_ids          text[];
      owners_pass           boolean;
      candidate_ids         text[];
      locked_ids            text[];
      deleted               int;
      changed_organizations text[] := '{}';
      counter               record;
      counters              int := 0;
    begin
      -- 1. Take the shared advisory lock that `pause`, `hold` and `settings` wait for. Then take all table locks, or
      -- fail at once if any is unavailable (promise 3). The table locks also prevent schema changes. LOCK TABLE needs
      -- privileges that this role lacks, so the locks are taken by preparing a statement that uses the tables.
      result := 'table-locked';
      set constraints all immediate;
      perform from (select 1 from pg_advisory_xact_lock_shared(x'6763706175736564'::bigint)) barrier;
      if not rehearsal
          and exists (
            select 1 as "one"
            from "ingest_gc"."hold" as "h"
            where ("h"."kind" = 'everything' and ("h"."until" is null or "h"."until" > clock_timestamp()))) then
        result := 'paused';
        raise exception 'there is a pause';
        elsif not rehearsal
            and not (
              (
                select coalesce(string_agg(concat(name, ' ', extract(epoch from stored_at)), ',' order by name), '')
                from ingest_gc.schedule_setting) = '')
                then result := 'settings-changed';
        raise exception 'the stored settings have changed';
      end if;
      perform set_config('lock_timeout', '1', true);
      execute $locks$prepare ingest_gc_locks as with a as (delete from public.ingest_job where false),
          b as (delete from public.document where false), c as (delete from public.namespace where false),
          d as (delete from public.organization where false), e as (delete from ingest_gc.batch where false),
          f as (delete from ingest_gc.collected_job where false), g as (delete from ingest_gc.event where false),
          h as (delete from ingest_gc.delivery where false)
      select from public."Webhook", public."NamespaceWebhook", ingest_gc.lease, ingest_gc.noted;
      deallocate ingest_gc_locks$locks$;
      perform set_config('lock_timeout', '200', true);

      -- 2. Check that this run is still allowed to delete jobs, and that the schema still makes deleting safe (promise
      -- 1).
      select string_agg(distinct problem, '; ')
      into problems
      from (
        select 'row-level-security' as check,
            format('row-level security on %s could hide rows from %I', name, current_user) as problem,
            case
                when restricted is not null
                    then format(
                      '-- Limit the restrictive policy %I to other roles,'
                          ' or run as the owner of the table.%s'
                          '-- Or, as a superuser: alter role %I bypassrls;', restricted, chr(10), current_user)
                else format(
                  'drop policy if exists %1$I on public.%2$I;%4$s'
                      'create policy %1$I on public.%2$I to %3$I using (true);', 'ingest_gc_' || current_user, name,
                      current_user, chr(10)) end as fix
        from unnest(array['organization', 'namespace', 'ingest_job', 'document', 'Webhook', 'NamespaceWebhook']) name,
            to_regclass('public.' || quote_ident(name)) tab,
            lateral (
              select min(polname::text) filter (where not polpermissive) as restricted,
                  bool_or(polname ^@ 'ingest_gc' and polcmd = '*' and pg_get_expr(polqual, tab) = 'true') as open
              from pg_policy
              where polrelid = tab
                  and exists (select from unnest(polroles) role where role = 0 or pg_has_role(role, 'usage'))) policies
        where row_security_active(tab) and (restricted is not null or open is not true)
        union all (
          with keys as (
            select oid, conname, conrelid, conparentid = 0 as declared,
                (to_jsonb(c) -> 'conenforced' = 'false') is true as unenforced,
                coalesce(pg_partition_root(conrelid), conrelid) = 'public.document'::regclass
                    and conkey = array(
                      select attnum from pg_attribute where attrelid = conrelid and attname = 'ingestJobId')
                    and confkey = array(select attnum from pg_attribute where attrelid = confrelid and attname = 'id')
                    and (
                      conparentid <> 0
                          or (conrelid, confrelid) = ('public.document'::regclass, 'public.ingest_job'::regclass)
                    ) as documents
            from pg_constraint c
            where contype = 'f' and coalesce(pg_partition_root(confrelid), confrelid) = 'public.ingest_job'::regclass)
          select 'foreign-keys',
              format('the unknown table %s references ingest_job through %I', child.identity, conname),
              format(
                '-- Use an ingest-gc that knows this table. Only if its rows may outlive their jobs:%s'
                    '-- alter table %s drop constraint %I;', chr(10), child.identity, conname)
          from keys, pg_identify_object('pg_class'::regclass, conrelid, 0) child
          where declared and not documents
          union all
          select 'foreign-keys', 'the foreign key from document to ingest_job is not enforced', fix
          from (
            select format('alter table public.document alter constraint %I enforced;', conname)
            from keys
            where documents and declared and unenforced
            union
            select format('alter table %s enable trigger all;', tgrelid::regclass)
            from pg_trigger
            where tgconstraint = any(array(select oid from keys where documents)) and tgenabled not in ('O', 'A')
            union
            select '-- Leave session_replication_role at its default.'
            where current_setting('session_replication_role') = 'replica') fixes (fix)
          union all
          select 'foreign-keys', 'the foreign key from document to ingest_job is missing',
              'alter table public.document add foreign key ("ingestJobId") references public.ingest_job'
              ' on update cascade on delete cascade not valid;'
          where not exists (select from keys where documents)
          union all
          select 'foreign-keys',
              format('%s inherits from %s, but not its foreign keys', inhrelid::regclass, inhparent::regclass),
              format('-- alter table %s no inherit %s;', inhrelid::regclass, inhparent::regclass)
          from pg_inherits
          where inhparent in ('public.document'::regclass, 'public.ingest_job'::regclass)
              and pg_partition_root(inhrelid) is null)
        union all
        select 'index', format('no index on %s starts with %s', tab, col),
            format('create index concurrently on public.%s (%I);', tab, col)
        from (values ('ingest_job', 'id'), ('document', 'ingestJobId')) needed (tab, col)
        where not exists (
          select from pg_index
          where indrelid = ('public.' || tab)::regclass
              and indisvalid
              and indpred is null
              and pg_index_column_has_property(indexrelid, 1, 'orderable')
              and (indkey[0], indcollation[0]) = (
                select attnum, attcollation from pg_attribute where attrelid = indrelid and attname = col) offset 0)
        union all
        select 'rewrite-rules', format('the rule %I rewrites each %s of %s', rulename, statement, tab),
            format(
              '-- Only if Agentset can do without it:%s-- alter table public.%s disable rule %I;', chr(10), tab,
                  rulename)
        from (
          values ('ingest_job', 'DELETE', '4'), ('namespace', 'UPDATE', '2'), ('organization', 'UPDATE', '2')
        ) ours (tab, statement, event)
        join pg_rewrite on ev_class = ('public.' || tab)::regclass
            and ev_type = event::"char"
            and ev_enabled in ('O', 'A')) hazards;
      refusal := case
          when not (not exists (select from ingest_gc.migration where version > 13)) then 'newer-schema'
          when not rehearsal
              and (select "ingest_gc"."lease"."holder" from "ingest_gc"."lease") is distinct from this_run
                  then 'lease-lost'
          when problems is not null then 'unsafe'
          when array(
            select case when attisdropped then '' else attname::text end
            from pg_attribute
            where attrelid = 'public.ingest_job'::regclass and attnum > 0 order by attnum) <> job_columns
              then 'columns-changed' end;
      if refusal is not null then
        result := refusal;
        raise exception 'a check failed';
      end if;

      -- 3. Write the ingest_gc rows that another transaction may have locked. Any wait for those locks must happen
      -- before this batch locks any of Agentset's rows.
      insert into ingest_gc.owner (namespace_id, organization_id)
      select *
      from unnest(batch_namespaces, batch_organizations)
      on conflict (namespace_id) do update
      set gone_since = null, erased = false;
      insert into ingest_gc.copy_layout
      select layout, 'public.ingest_job'::regclass, job_columns
      where true
      on conflict do nothing;

      -- 4. Wait for the lock on a namespace or organization, if this batch was asked to.
      -- If earlier batches found a namespace or organization locked, wait for the lock on its row now. Then lock the
      -- batch's other counter rows early, without waiting. This is the only place where a batch waits for one of
      -- Agentset's rows. The batch has not locked any of those rows yet, so the wait cannot cause a deadlock (promise
      -- 3).
      if awaited <> '{}' then
        result := 'busy';
        perform set_config('lock_timeout', '300', true);
        execute format('select from public.%I where id = $1 for no key update', awaited[1]) using awaited[2];
        perform from public.namespace where id = any(batch_namespaces) for no key update skip locked;
        perform from public.organization where id = any(batch_organizations) for no key update skip locked;
      end if;

      result := 'failed';
      began := clock_timestamp();
      log_as := case cardinality(job_ids) when 1 then 'ingest-gc could not delete job ' || job_ids[1] end;
      for i in 1 .. cardinality(batch_namespaces) loop
        namespace_now := batch_namespaces[i];
        organization_now := batch_organizations[i];

        -- 5. Check that the namespace and its organization still meet the rules, and find the webhook endpoints to
        -- notify.
        select array(
          select w.id
          from public."Webhook" w
          where w."organizationId" = o.id
              and (o."webhookEnabled" and w."disabledAt" is null)
              and w.triggers @> '["ingest_job.deleted"]'
              and coalesce(
                (select bool_or(x."namespaceId" = n.id) from public."NamespaceWebhook" x where x."webhookId" = w.id),
                    true))
        into endpoint_ids
        from lateral (
          select "id", "organizationId", "status", "totalIngestJobs"
          from public.namespace
          where id = namespace_now offset 0) n,
            lateral (
              select "id", "status", "totalIngestJobs", "webhookEnabled"
              from public.organization
              where id = n."organizationId" offset 0) o
        where o.id = organization_now
            and (
              ((
                "n"."status" = 'ACTIVE'
                    and "o"."status" = 'ACTIVE'
                    and true
                    and true
                    and not (
                      ((
                        (select exists (select from ingest_gc.hold h where h.kind = 'namespace' and h.min_age = '0'))
                            and exists (
                              select from ingest_gc.hold h
                              where h.kind = 'namespace'
                                  and h.id = (n.id) collate "default"
                                  and h.min_age = '0'
                                  and ("h"."until" is null or "h"."until" > clock_timestamp()) offset 0)))
                          or ((
                            (
                              select exists (
                                select from ingest_gc.hold h where h.kind = 'organization' and h.min_age = '0'))
                                and exists (
                                  select from ingest_gc.hold h
                                  where h.kind = 'organization'
                                      and h.id = (o.id) collate "default"
                                      and h.min_age = '0'
                                      and ("h"."until" is null or "h"."until" > clock_timestamp()) offset 0))))
              )) is true);
        owners_pass := found;

        -- 6. Lock this namespace's jobs, without waiting. Inserting a document locks its job FOR KEY SHARE through the
        -- foreign key, and only FOR UPDATE conflicts with that lock. A job with an insert in progress is therefore
        -- skipped, and a later insert waits for this batch and fails if the job was deleted.
        candidate_ids := job_ids[next_job : next_job + batch_sizes[i] - 1];
        locked_ids := array(
          select j.id
          from public.ingest_job j
          where owners_pass
              and j.id = any(candidate_ids)
              and not exists (select from (select null as id offset 0) nothing where nothing.id = j.id)
              and (
                j."namespaceId" = namespace_now
                    and (
                      "j"."status" in ('CANCELLED', 'COMPLETED', 'FAILED')
                          and "j"."updatedAt" < case "j"."status"
                              when 'FAILED' then (run_started - interval 'PT24H')
                              when 'CANCELLED' then (run_started - interval 'PT24H')
                              else (run_started - interval 'PT24H') end)) is true for update skip locked);
        next_job := next_job + batch_sizes[i];

        -- 7. Delete the locked jobs that meet all rules, including the rule that a job has no documents. This statement
        -- takes a new snapshot, so it sees every document committed before the jobs were locked (promise 1). The
        -- webhooks, the history and the undo copies are all built from the rows that the DELETE returns (promises 2 and
        -- 4). The outermost statement is an INSERT, because an audit of writes would not log changes made inside a
        -- SELECT.
        with gone as (
          delete from public.ingest_job j
          where j.id = any(locked_ids)
              and not exists (select from (select null as id offset 0) nothing where nothing.id = j.id)
              and (
                ((
                  "j"."status" in ('CANCELLED', 'COMPLETED', 'FAILED')
                      and (not exists (select from public.document d where d."ingestJobId" = j.id offset 0))
                      and "j"."updatedAt" < case "j"."status"
                          when 'FAILED' then (run_started - interval 'PT24H')
                          when 'CANCELLED' then (run_started - interval 'PT24H')
                          else (run_started - interval 'PT24H') end
                      and true
                      and not (
                        ((
                          (select exists (select from ingest_gc.hold h where h.kind = 'job' and h.min_age = '0'))
                              and exists (
                                select from ingest_gc.hold h
                                where h.kind = 'job'
                                    and h.id = (j.id) collate "default"
                                    and h.min_age = '0'
                                    and ("h"."until" is null or "h"."until" > clock_timestamp()) offset 0)))
                            or ((
                              (select exists (select from ingest_gc.hold h where h.kind = 'job' and h.min_age > '0'))
                                  and exists (
                                    select from ingest_gc.hold h
                                    where h.kind = 'job'
                                        and h.id = (j.id) collate "default"
                                        and h.min_age > '0'
                                        and (
                                          ("h"."until" is null or "h"."until" > clock_timestamp())
                                              and (j."updatedAt" > now() at time zone 'UTC' - h.min_age)) offset 0)))
                            or ((
                              (
                                select exists (
                                  select from ingest_gc.hold h where h.kind = 'namespace' and h.min_age > '0'))
                                  and exists (
                                    select from ingest_gc.hold h
                                    where h.kind = 'namespace'
                                        and h.id = (j."namespaceId") collate "default"
                                        and h.min_age > '0'
                                        and (
                                          ("h"."until" is null or "h"."until" > clock_timestamp())
                                              and (j."updatedAt" > now() at time zone 'UTC' - h.min_age)) offset 0)))
                            or ((
                              (
                                select exists (
                                  select from ingest_gc.hold h where h.kind = 'organization' and h.min_age > '0'))
                                  and exists (
                                    select from ingest_gc.hold h
                                    where h.kind = 'organization'
                                        and h.id = ((
                                          select "organizationId" from public.namespace where id = j."namespaceId"
                                        )) collate "default"
                                        and h.min_age > '0'
                                        and (
                                          ("h"."until" is null or "h"."until" > clock_timestamp())
                                              and (j."updatedAt" > now() at time zone 'UTC' - h.min_age)) offset 0))))
                )) is true)
          returning j.id as job_id, j.status::text, j."updatedAt" as updated_at, "j"."externalId" as external_id,
              array[
                "j"."id"::text, "j"."namespaceId"::text, "j"."tenantId"::text, "j"."externalId"::text,
                    "j"."status"::text, "j"."name"::text, "j"."error"::text, "j"."payload"::text, "j"."config"::text,
                    "j"."workflowRunsIds"::text, "j"."queuedAt"::text, "j"."preProcessingAt"::text,
                    "j"."processingAt"::text, "j"."completedAt"::text, "j"."failedAt"::text, "j"."createdAt"::text,
                    "j"."updatedAt"::text]::text[] as fields,
              j.name, j.error, j."createdAt" as created_at),
            events as (
              insert into ingest_gc.event (id, job_id, namespace_id, organization_id, body)
              select event_id, job_id, namespace_id, organization_id,
                  format(
                    '{"id":"%s","event":"ingest_job.deleted","createdAt":"%s","data":{"id":%s,"name":%s,'
                        '"namespaceId":%s,"organizationId":%s,'
                        '"status":"DELETING","error":%s,"createdAt":"%s","updatedAt":"%2$s"}}', event_id,
                        to_char((now() at time zone 'UTC')::timestamp(3), 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"'),
                        to_json(case when starts_with("job_id", 'job_') then "job_id" else 'job_' || "job_id" end),
                        coalesce(to_json(left(name, 5242880)), 'null'),
                        to_json(
                          case
                              when starts_with("namespace_id", 'ns_') then "namespace_id"
                              else 'ns_' || "namespace_id" end),
                        to_json(
                          case
                              when starts_with("organization_id", 'org_') then "organization_id"
                              else 'org_' || "organization_id" end),
                        coalesce(to_json(left(error, 5242880)), 'null'),
                        to_char(created_at, 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"'))
              from (
                select *,
                    'evt_' || left(
                      translate(encode(sha256(uuid_send(gen_random_uuid())), 'base64'), '+/', '-_'), 25) as event_id,
                    namespace_now as namespace_id, organization_now as organization_id
                from gone
                where endpoint_ids <> '{}') told
              returning id),
            outbox as (
              insert into ingest_gc.delivery (event_id, endpoint_id, ready, kept_until)
              select id, unnest(endpoint_ids), true, (now() + 'PT720H'::interval)
              from events)
        insert into ingest_gc.collected_job (
          job_id, batch_id, run_id, namespace_id, organization_id, status, updated_at, external_id, kept_until, fields,
              layout_id, restorable_until)
        select job_id, this_batch, this_run, namespace_now, organization_now, status, updated_at, external_id,
            (now() + 'PT720H'::interval), case when true then fields end, case when true then layout end,
            case when true then (now() + 'PT168H'::interval) end
        from gone;
        get diagnostics deleted = row_count;

        if deleted > 0 then
          changed_namespaces := changed_namespaces || namespace_now;
          changed_organizations := changed_organizations || organization_now;
          changed_jobs := changed_jobs || deleted;
          deliveries := deliveries + deleted * cardinality(endpoint_ids);
        end if;
      end loop;
      namespace_now := null;

      -- 8. Record the batch, so that ingest-gc can determine the outcome if the response to the COMMIT is lost.
      insert into ingest_gc.batch (id, run_id, outcome, namespace_ids, jobs, queued)
      values (this_batch, this_run, 'committed', changed_namespaces, changed_jobs, deliveries);

      -- 9. Lock the rows that hold the counters last, and without waiting (promise 3). With the locks held, check again
      -- that the namespaces and organizations meet the rules.
      select array_agg(
        case
            when n.id is not null and o.id is null then 'organization ' || changed.organization
            else 'namespace ' || changed.id end)
      into busy_owners
      from unnest(changed_namespaces, changed_organizations) changed (id, organization)
      left join lateral (
        select "id", "organizationId", "status", "totalIngestJobs"
        from public.namespace
        where id = changed.id for no key update skip locked) n on true
      left join lateral (
        select "id", "status", "totalIngestJobs", "webhookEnabled"
        from public.organization
        where id = n."organizationId" for no key update skip locked) o on true
      where (
        o.id = changed.organization
            and (
              ((
                "n"."status" = 'ACTIVE'
                    and "o"."status" = 'ACTIVE'
                    and true
                    and true
                    and not (
                      ((
                        (select exists (select from ingest_gc.hold h where h.kind = 'namespace' and h.min_age = '0'))
                            and exists (
                              select from ingest_gc.hold h
                              where h.kind = 'namespace'
                                  and h.id = (n.id) collate "default"
                                  and h.min_age = '0'
                                  and ("h"."until" is null or "h"."until" > clock_timestamp()) offset 0)))
                          or ((
                            (
                              select exists (
                                select from ingest_gc.hold h where h.kind = 'organization' and h.min_age = '0'))
                                and exists (
                                  select from ingest_gc.hold h
                                  where h.kind = 'organization'
                                      and h.id = (o.id) collate "default"
                                      and h.min_age = '0'
                                      and ("h"."until" is null or "h"."until" > clock_timestamp()) offset 0))))
              )) is true)) is not true;
      if busy_owners is not null then
        result := 'busy';
        raise exception 'a counter is busy';
      end if;

      -- 10. Lower the counters by exactly the number of jobs deleted (promise 2). Count the updated rows, because a
      -- trigger could skip an update.
      for counter in update public.namespace n
      set "totalIngestJobs" = "totalIngestJobs" - changed_jobs[array_position(changed_namespaces, n.id::text)],
          "updatedAt" = now() at time zone 'UTC'
      where id = any(changed_namespaces)
      returning id, "totalIngestJobs" as total loop
        counters := counters + 1;
        if counter.total < 0 then
          negative_counters := negative_counters || concat_ws(' ', 'namespace', counter.total, counter.id);
        end if;
      end loop;
      for counter in update public.organization o
      set "totalIngestJobs" = "totalIngestJobs" - (
        select sum(jobs) from unnest(changed_organizations, changed_jobs) c (id, jobs) where c.id = o.id)
      where id = any(changed_organizations)
      returning id, "totalIngestJobs" as total loop
        counters := counters + 1;
        if counter.total < 0 then
          negative_counters := negative_counters || concat_ws(' ', 'organization', counter.total, counter.id);
        end if;
      end loop;
      if counters <> (select count(*) + count(distinct id) from unnest(changed_organizations) id) then
        raise exception 'a trigger skipped the update of a counter';
      end if;
    end;

    result := 'committed';
  exception
  when insufficient_resources or system_error then
    raise;
  when query_canceled or others then
    if exists (select from pg_prepared_statements where name = 'ingest_gc_locks') then
      deallocate ingest_gc_locks;
    end if;
    get stacked diagnostics error_state = returned_sqlstate, error_text = message_text,
        error_constraint = constraint_name, error_column = column_name;
    if result = 'failed' and log_as is not null then
      raise warning '%: %', log_as, error_text;
    end if;
  end;

  -- Store the result for ingest-gc to read. An error message may quote a customer's data, so it is included only for
  -- a rehearsal that was given no sensitive values.
  perform set_config(
    'ingest_gc.result',
        jsonb_build_object(
          'result', result, 'namespace_ids', changed_namespaces, 'jobs', changed_jobs, 'restored_jobs', restored_ids,
              'queued', deliveries, 'seconds', extract(epoch from clock_timestamp() - began), 'negative_counters',
              negative_counters, 'busy_owners', busy_owners, 'problems', problems, 'failed_namespace', namespace_now,
              'error_state', error_state, 'error_constraint', error_constraint, 'error_column', error_column,
              'error_text', case when rehearsal and not false then error_text end)::text,
        true);
end $batch$
