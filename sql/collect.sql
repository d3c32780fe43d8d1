-- The steps that delete one batch of jobs. They run inside batch.sql, and CollectTransaction.java fills in the
-- placeholders in braces. The complete block is in collect-rendered.sql. The numbered promises are listed in
-- docs/architecture.md.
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
    perform from ({sharedPauseLock}) barrier;
    if not rehearsal and {paused} then
        result := 'paused';
        raise exception 'there is a pause';
    elsif not rehearsal and not {settingsAreCurrent} then
        result := 'settings-changed';
        raise exception 'the stored settings have changed';
    end if;
    perform set_config('lock_timeout', '1', true);
    execute $locks$prepare ingest_gc_locks as
        with a as (delete from public.ingest_job where false), b as (delete from public.document where false),
             c as (delete from public.namespace where false), d as (delete from public.organization where false),
             e as (delete from ingest_gc.batch where false), f as (delete from ingest_gc.collected_job where false),
             g as (delete from ingest_gc.event where false), h as (delete from ingest_gc.delivery where false)
        select from public."Webhook", public."NamespaceWebhook", ingest_gc.lease, ingest_gc.noted{watchTable};
        deallocate ingest_gc_locks$locks$;
    perform set_config('lock_timeout', '200', true);

    -- 2. Check that this run is still allowed to delete jobs, and that the schema still makes deleting safe (promise
    -- 1).
    select string_agg(distinct problem, '; ') into problems from ({hazards}) hazards;
    refusal := case
        when not {ourSchema} then 'newer-schema'
        when not rehearsal and {leaseHolder} is distinct from this_run then 'lease-lost'
        when problems is not null then 'unsafe'
        when {columnNames} <> job_columns then 'columns-changed' end;
    if refusal is not null then
        result := refusal;
        raise exception 'a check failed';
    end if;

    -- 3. Write the ingest_gc rows that another transaction may have locked. Any wait for those locks must happen
    -- before this batch locks any of Agentset's rows.
    insert into ingest_gc.owner (namespace_id, organization_id)
    select * from unnest(batch_namespaces, batch_organizations)
    on conflict (namespace_id) do update set gone_since = null, erased = false;
    insert into ingest_gc.copy_layout select layout, 'public.ingest_job'::regclass, job_columns where {undo}
    on conflict do nothing;

    -- 4. Wait for the lock on a namespace or organization, if this batch was asked to.
    {waitForOwner}

    result := 'failed';
    began := clock_timestamp();
    log_as := case cardinality(job_ids) when 1 then 'ingest-gc could not delete job ' || job_ids[1] end;
    for i in 1 .. cardinality(batch_namespaces) loop
        namespace_now := batch_namespaces[i];
        organization_now := batch_organizations[i];

        -- 5. Check that the namespace and its organization still meet the rules, and find the webhook endpoints to
        -- notify.
        select {endpoints} into endpoint_ids from {owners} where o.id = organization_now and {ownerRules};
        owners_pass := found;

        -- 6. Lock this namespace's jobs, without waiting. Inserting a document locks its job FOR KEY SHARE through the
        -- foreign key, and only FOR UPDATE conflicts with that lock. A job with an insert in progress is therefore
        -- skipped, and a later insert waits for this batch and fails if the job was deleted.
        candidate_ids := job_ids[next_job : next_job + batch_sizes[i] - 1];
        locked_ids := array(
            select j.id from public.ingest_job j
            where owners_pass and {candidateJobs} and (j."namespaceId" = namespace_now and {finishedAndOld}) is true
            for update skip locked);
        next_job := next_job + batch_sizes[i];

        -- 7. Delete the locked jobs that meet all rules, including the rule that a job has no documents. This statement
        -- takes a new snapshot, so it sees every document committed before the jobs were locked (promise 1). The
        -- webhooks, the history and the undo copies are all built from the rows that the DELETE returns (promises 2 and
        -- 4). The outermost statement is an INSERT, because an audit of writes would not log changes made inside a
        -- SELECT.
        with gone as (
            delete from public.ingest_job j where {lockedJobs} and {jobRules}
            returning j.id as job_id, j.status::text, j."updatedAt" as updated_at, {externalId} as external_id,
                      {fields} as fields, j.name, j.error, j."createdAt" as created_at),
        events as (
            insert into ingest_gc.event (id, job_id, namespace_id, organization_id, body)
            select event_id, job_id, namespace_id, organization_id, {eventBody}
            from (select *, {newEventId} as event_id,
                         namespace_now as namespace_id, organization_now as organization_id
                  from gone where endpoint_ids <> '{}') told
            returning id),
        outbox as (
            insert into ingest_gc.delivery (event_id, endpoint_id, ready, kept_until)
            select id, unnest(endpoint_ids), true, {keptUntil} from events)
        insert into ingest_gc.collected_job (job_id, batch_id, run_id, namespace_id, organization_id, status,
                                             updated_at, external_id, kept_until, fields, layout_id, restorable_until)
        select job_id, this_batch, this_run, namespace_now, organization_now, status, updated_at, external_id,
               {keptUntil}, case when {undo} then fields end, case when {undo} then layout end,
               case when {undo} then {restorableUntil} end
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

    -- 10. Lower the counters by exactly the number of jobs deleted (promise 2). Count the updated rows, because a
    -- trigger could skip an update.
    for counter in
        update public.namespace n
        set "totalIngestJobs" = "totalIngestJobs" - changed_jobs[array_position(changed_namespaces, n.id::text)],
            "updatedAt" = now() at time zone 'UTC'
        where id = any(changed_namespaces) returning id, "totalIngestJobs" as total
    loop
        counters := counters + 1;
        if counter.total < 0 then
            negative_counters := negative_counters || concat_ws(' ', 'namespace', counter.total, counter.id);
        end if;
    end loop;
    for counter in
        update public.organization o
        set "totalIngestJobs" = "totalIngestJobs" - (
            select sum(jobs) from unnest(changed_organizations, changed_jobs) c (id, jobs) where c.id = o.id)
        where id = any(changed_organizations) returning id, "totalIngestJobs" as total
    loop
        counters := counters + 1;
        if counter.total < 0 then
            negative_counters := negative_counters || concat_ws(' ', 'organization', counter.total, counter.id);
        end if;
    end loop;
    if counters <> (select count(*) + count(distinct id) from unnest(changed_organizations) id) then
        raise exception 'a trigger skipped the update of a counter';
    end if;
end;
