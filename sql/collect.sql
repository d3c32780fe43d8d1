-- The transaction that deletes one batch of garbage jobs. The promises are those of docs/architecture.md.
--
-- ingest-gc sends the input, this block and the COMMIT as one message, and the server starts only when all of it has
-- arrived. So Agentset never waits for our network or our JVM. CollectTransaction.java fills in the names in braces.
do $collect$
declare
    this_batch            constant uuid := current_setting('ingest_gc.batch');
    this_run              constant uuid := current_setting('ingest_gc.run');
    run_started           constant timestamp := current_setting('ingest_gc.run_started');
    job_columns           constant text[] := current_setting('ingest_gc.columns');
    -- The jobs are in the order of their namespaces, which have so many of them each.
    job_ids               constant text[] := current_setting('ingest_gc.jobs');
    batch_namespaces      constant text[] := current_setting('ingest_gc.namespaces');
    batch_organizations   constant text[] := current_setting('ingest_gc.organizations');
    batch_sizes           constant int[] := current_setting('ingest_gc.sizes');
    -- Empty, or the table and the id of an owner that was busy the last time.
    awaited               constant text[] := current_setting('ingest_gc.awaited');
    -- A rehearsal has no jobs and no lease, and is rolled back.
    rehearsal             constant boolean := current_setting('ingest_gc.rehearsal');
    layout                constant uuid := md5(concat('public.ingest_job'::regclass::oid, job_columns));

    -- Each step first sets the outcome that the batch has if it ends in that step.
    result                text;
    problems              text;
    busy_owners           text[];
    negative_counters     text[];
    error_state           text;
    error_text            text;
    error_constraint      text;
    error_column          text;
    next_job              int := 1;
    namespace_now         text;
    organization_now      text;
    endpoint_ids          text[];
    owners_pass           boolean;
    candidate_ids         text[];
    locked_ids            text[];
    deleted               int;
    changed_namespaces    text[] := '{}';
    changed_organizations text[] := '{}';
    changed_jobs          int[] := '{}';
    deliveries            int := 0;
    began                 timestamptz;
begin
    -- An exception in this inner block undoes its work and releases its locks, and the server logs nothing.
    begin
        -- 1. Take the lock that `pause` and `hold` wait for, and then every table lock, or none (promise 3). Those also keep
        -- the schema as it is. LOCK TABLE needs privileges that we lack, but preparing a statement takes its locks too.
        result := 'table-locked';
        set constraints all immediate;
        perform from ({sharedPauseLock}) barrier;
        perform set_config('lock_timeout', '1', true);
        execute $locks$prepare ingest_gc_locks as
            with a as (delete from public.ingest_job where false), b as (delete from public.document where false),
                 c as (delete from public.namespace where false), d as (delete from public.organization where false),
                 e as (delete from ingest_gc.batch where false), f as (delete from ingest_gc.collected_job where false),
                 g as (delete from ingest_gc.event where false), h as (delete from ingest_gc.delivery where false)
            select from public."Webhook", public."NamespaceWebhook", ingest_gc.hold, ingest_gc.lease, ingest_gc.noted{watchTable};
            deallocate ingest_gc_locks$locks$;
        perform set_config('lock_timeout', '200', true);

        -- 2. Check that this run may still delete, and that deleting is still safe (promise 1).
        select string_agg(distinct problem, '; ') into problems from ({hazards}) hazards;
        if not {ourSchema} then
            result := 'newer-schema';
        elsif not rehearsal and {leaseHolder} is distinct from this_run then
            result := 'lease-lost';
        elsif not rehearsal and {paused} then
            result := 'paused';
        elsif problems is not null then
            result := 'unsafe';
        elsif {columnNames} <> job_columns then
            result := 'columns-changed';
        end if;
        -- A check that failed has replaced the outcome of step 1.
        if result <> 'table-locked' then
            raise exception 'a check failed';
        end if;

        -- 3. Write those of our own rows that we may have to wait for, before we lock any of Agentset's.
        insert into ingest_gc.owner (namespace_id, organization_id) select * from unnest(batch_namespaces, batch_organizations)
        on conflict (namespace_id) do update set gone_since = null, erased = false;
        insert into ingest_gc.copy_layout select layout, 'public.ingest_job'::regclass, job_columns where {undo}
        on conflict do nothing;

        -- 4. If an owner stays busy, queue for its row now, and take the other counters early. This is our only wait for
        -- Agentset, and we have none of its rows yet, so it cannot be part of a deadlock (promise 3).
        if awaited <> '{}' then
            result := 'busy';
            perform set_config('lock_timeout', '300', true);
            execute format('select from public.%I where id = $1 for no key update', awaited[1]) using awaited[2];
            perform from public.namespace where id = any(batch_namespaces) for no key update skip locked;
            perform from public.organization where id = any(batch_organizations) for no key update skip locked;
        end if;

        result := 'failed';
        began := clock_timestamp();
        for i in 1 .. cardinality(batch_namespaces) loop
            namespace_now := batch_namespaces[i];
            organization_now := batch_organizations[i];

            -- 5. Check that the namespace and its organization still meet the rules, and find who hears of their jobs.
            select {endpoints} into endpoint_ids from {owners} where o.id = organization_now and {ownerRules};
            owners_pass := found;

            -- 6. Lock its jobs, without waiting. Inserting a document locks its job FOR KEY SHARE, through the foreign key,
            -- and only FOR UPDATE conflicts with that. So such a job is skipped, and a later insert is refused.
            candidate_ids := job_ids[next_job : next_job + batch_sizes[i] - 1];
            locked_ids := array(
                select j.id from public.ingest_job j
                where owners_pass and {candidateJobs} and (j."namespaceId" = namespace_now and {finishedAndOld}) is true
                for update skip locked);
            next_job := next_job + batch_sizes[i];

            -- 7. Delete them under all rules, of which one is that a job has no documents. This statement has a new snapshot,
            -- which shows every document that was committed before the lock (promise 1). The history, the copies and the
            -- webhooks are all made from the rows that it returns (promises 2 and 4).
            with gone as (
                delete from public.ingest_job j where {lockedJobs} and {jobRules}
                returning j.id as job_id, j.status::text, j."updatedAt" as updated_at, {externalId} as external_id,
                          {fields} as fields, j.name, j.error, j."createdAt" as created_at),
            history as (
                insert into ingest_gc.collected_job (job_id, batch_id, run_id, namespace_id, organization_id, status, updated_at,
                                                     external_id, kept_until, fields, layout_id, restorable_until)
                select job_id, this_batch, this_run, namespace_now, organization_now, status, updated_at, external_id, {keptUntil},
                       case when {undo} then fields end, case when {undo} then layout end, case when {undo} then {restorableUntil} end
                from gone),
            events as (
                insert into ingest_gc.event (id, job_id, namespace_id, organization_id, body)
                select event_id, job_id, namespace_id, organization_id, {eventBody}
                from (select *, {newEventId} as event_id, namespace_now as namespace_id, organization_now as organization_id
                      from gone where endpoint_ids <> '{}') told
                returning id),
            outbox as (
                insert into ingest_gc.delivery (event_id, endpoint_id, ready, kept_until)
                select id, unnest(endpoint_ids), true, {keptUntil} from events)
            select count(*) into deleted from gone;

            if deleted > 0 then
                changed_namespaces := changed_namespaces || namespace_now;
                changed_organizations := changed_organizations || organization_now;
                changed_jobs := changed_jobs || deleted;
                deliveries := deliveries + deleted * cardinality(endpoint_ids);
            end if;
        end loop;
        namespace_now := null;

        -- 8. This record is how we learn the outcome if the answer to the COMMIT is lost.
        insert into ingest_gc.batch (id, run_id, outcome, namespace_ids, jobs, queued)
        values (this_batch, this_run, 'committed', changed_namespaces, changed_jobs, deliveries);

        -- 9. Lock the counters last, and without waiting (promise 3). Check the owners once more under their locks.
        select array_agg(case when n.id is not null and o.id is null then 'organization ' || changed.organization
                              else 'namespace ' || changed.id end) into busy_owners
        from unnest(changed_namespaces, changed_organizations) changed (id, organization)
        left join lateral (select {namespaceColumns} from public.namespace
                           where id = changed.id for no key update skip locked) n on true
        left join lateral (select {organizationColumns} from public.organization
                           where id = n."organizationId" for no key update skip locked) o on true
        where (o.id = changed.organization and {ownerRules}) is not true;
        if busy_owners is not null then
            result := 'busy';
            raise exception 'a counter is busy';
        end if;

        -- 10. Subtract exactly the rows that were deleted (promise 2). A trigger could skip an update, so count them.
        with changed as (select * from unnest(changed_namespaces, changed_organizations, changed_jobs) c (id, organization, jobs)),
        namespaces as (
            update public.namespace n
            set "totalIngestJobs" = "totalIngestJobs" - (select jobs from changed where id = n.id), "updatedAt" = now() at time zone 'UTC'
            where id = any(changed_namespaces) returning 'namespace' as kind, id::text collate "default", "totalIngestJobs" as total),
        organizations as (
            update public.organization o
            set "totalIngestJobs" = "totalIngestJobs" - (select sum(jobs) from changed where organization = o.id)
            where id = any(changed_organizations) returning 'organization', id::text collate "default", "totalIngestJobs")
        select array_agg(concat_ws(' ', kind, total, id)) filter (where total < 0) into negative_counters
        from (table namespaces union all table organizations) counters
        having count(*) = (select count(*) + count(distinct organization) from changed);
        if not found then
            raise exception 'a trigger skipped the update of a counter';
        end if;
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
            -- The text may quote a customer's row, so it goes only to the server's log.
            if result = 'failed' and cardinality(job_ids) = 1 then
                raise warning 'ingest-gc could not delete job %: %', job_ids[1], error_text;
            end if;
    end;

    perform set_config('ingest_gc.result', jsonb_build_object(
        'result', result, 'namespace_ids', changed_namespaces, 'jobs', changed_jobs, 'queued', deliveries,
        'seconds', extract(epoch from clock_timestamp() - began), 'negative_counters', negative_counters,
        'problems', problems, 'busy_owners', busy_owners, 'failed_namespace', namespace_now, 'error_state', error_state,
        'error_constraint', error_constraint, 'error_column', error_column,
        'error_text', case when rehearsal then error_text end)::text, true);
end $collect$
