-- The steps that restore one batch of deleted jobs from their undo copies. They run inside batch.sql, and
-- RestoreTransaction.java fills in the placeholders in braces. The steps take their locks in the same order as
-- collect.sql, whose comments explain that order.
declare
    -- For each job in job_ids, the id of the batch that made the undo copy from which the job is restored.
    copied_in           constant uuid[] := current_setting('ingest_gc.copied_in');
    copy_rows           tid[];
    refusal             text;
    restored            record;
    restored_namespaces text[] := '{}';
    this_owner          record;
begin
    -- 1. Take the shared advisory lock. Then take all table locks, or fail at once if any is unavailable. Next, lock
    -- the ingest_gc rows that another process may be using, and check that the schema has not changed.
    result := 'table-locked';
    set constraints all immediate;
    perform from ({sharedPauseLock}) barrier;
    perform set_config('lock_timeout', '1', true);
    execute $locks$prepare ingest_gc_locks as
        with a as (delete from public.ingest_job where false), b as (delete from public.namespace where false),
             c as (delete from public.organization where false), d as (delete from ingest_gc.batch where false),
             e as (delete from ingest_gc.collected_job where false), f as (delete from ingest_gc.hold where false),
             g as (delete from ingest_gc.event where false), h as (delete from ingest_gc.delivery where false)
        select;
        deallocate ingest_gc_locks$locks$;
    perform set_config('lock_timeout', '200', true);
    perform from ingest_gc.collected_job where job_id = any(job_ids) for update;
    perform from ingest_gc.delivery
    where event_id = any(array(select id from ingest_gc.event where job_id = any(job_ids) for update)) for update;
    refusal := case
        when not {ourSchema} then 'newer-schema'
        when {columnNames} <> job_columns then 'columns-changed' end;
    if refusal is not null then
        result := refusal;
        raise exception 'a check failed';
    end if;

    -- 2. Wait for the lock on a namespace or organization, if this batch was asked to.
    {waitForOwner}

    -- 3. Insert the jobs. The short lock timeout makes the insert fail, rather than wait, if Agentset has an open
    -- transaction that is writing a job with the same external id.
    result := 'failed';
    began := clock_timestamp();
    perform set_config('lock_timeout', '1', true);
    copy_rows := array(
        select row_id from unnest(job_ids, copied_in) wanted (id, batch), lateral (
            select ctid as row_id, namespace_id from ingest_gc.collected_job
            where job_id = wanted.id and batch_id = wanted.batch
              and (restorable_until is not null and ({named} or restored_at is null)) is true offset 0) c
        where (c.namespace_id in (
            select asked.id from unnest(batch_namespaces) asked (id), {owners} where {active})) is true);
    for restored in
        insert into public.ingest_job ({columns}) overriding system value
        select {values} from ingest_gc.collected_job where ctid = any(copy_rows)
        on conflict do nothing returning id::text, "namespaceId"::text as namespace_id
    loop
        restored_ids := restored_ids || restored.id;
        restored_namespaces := restored_namespaces || restored.namespace_id;
    end loop;
    select coalesce(array_agg(id), '{}'), coalesce(array_agg(jobs), '{}') into changed_namespaces, changed_jobs
    from (select id, count(*) as jobs from unnest(restored_namespaces) id group by 1) counted;
    perform set_config('lock_timeout', '200', true);

    -- 4. Mark each inserted job as restored, and remove its undo copy unless a saved value may not have been restored.
    -- Then place holds on the jobs if the operator requested them, cancel their unsent webhooks, and record the batch.
    update ingest_gc.collected_job c
    set restored_at = now(), (fields, layout_id, restorable_until) = (
        select c.fields, c.layout_id, c.restorable_until where not {complete})
    where ctid = any(copy_rows) and (job_id in (select unnest(restored_ids))) is true;
    {placeHolds};
    {withdrawWebhooks};
    insert into ingest_gc.batch (id, run_id, outcome, namespace_ids, jobs, restored_jobs)
    values (this_batch, this_run, 'committed', changed_namespaces, changed_jobs, restored_ids);

    -- 5. Raise the job counters of each namespace and its organization by exactly the number of jobs inserted. The
    -- rows that hold the counters are locked without waiting, and the batch is rolled back if any is unavailable.
    for this_owner in
        select changed.*, batch_organizations[array_position(batch_namespaces, changed.namespace)] as organization
        from unnest(changed_namespaces, changed_jobs) changed (namespace, jobs)
    loop
        update public.namespace
        set "totalIngestJobs" = "totalIngestJobs" + this_owner.jobs, "updatedAt" = now() at time zone 'UTC'
        where id = (select id from public.namespace
                    where id = this_owner.namespace
                      and (status = 'ACTIVE' and "organizationId" = this_owner.organization) is true
                    for no key update skip locked);
        if not found then
            busy_owners := busy_owners || ('namespace ' || this_owner.namespace);
            continue;
        end if;
        update public.organization set "totalIngestJobs" = "totalIngestJobs" + this_owner.jobs
        where id = (select id from public.organization
                    where id = this_owner.organization and (status = 'ACTIVE') is true
                    for no key update skip locked);
        if not found then
            busy_owners := busy_owners || ('organization ' || this_owner.organization);
        end if;
    end loop;
    if busy_owners is not null then
        result := 'busy';
        raise exception 'a counter is busy';
    end if;
end;
