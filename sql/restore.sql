-- The transaction that puts one batch of collected jobs back. It has the input, the outcomes and the order of locks of
-- collect.sql, which gives the reasons for them. RestoreTransaction.java fills in the names in braces.
do $restore$
declare
    this_batch          constant uuid := current_setting('ingest_gc.batch');
    job_ids             constant text[] := current_setting('ingest_gc.jobs');
    -- For each job, the batch that made the copy to use.
    copied_in           constant uuid[] := current_setting('ingest_gc.copied_in');
    batch_namespaces    constant text[] := current_setting('ingest_gc.namespaces');
    batch_organizations constant text[] := current_setting('ingest_gc.organizations');
    awaited             constant text[] := current_setting('ingest_gc.awaited');

    result              text;
    busy_owners         text[];
    error_state         text;
    error_text          text;
    error_constraint    text;
    error_column        text;
    restored_ids        text[];
    changed_namespaces  text[];
    changed_jobs        int[];
    began               timestamptz;
    this_owner          record;
begin
    begin
        -- 1. Take every table lock or none, and then those of our own rows that another process may have.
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
        if {columnNames} <> current_setting('ingest_gc.columns')::text[] then
            result := 'columns-changed';
            raise exception 'not started';
        end if;

        -- 2. Queue for an owner that stays busy.
        if awaited <> '{}' then
            result := 'busy';
            perform set_config('lock_timeout', '300', true);
            execute format('select from public.%I where id = $1 for no key update', awaited[1]) using awaited[2];
            perform from public.namespace where id = any(batch_namespaces) for no key update skip locked;
            perform from public.organization where id = any(batch_organizations) for no key update skip locked;
        end if;

        -- 3. Insert the jobs, without waiting for a transaction of Agentset's that is taking the same external id. A copy
        -- is used up unless it has a value that the job came back without.
        result := 'failed';
        began := clock_timestamp();
        perform set_config('lock_timeout', '1', true);
        with source as materialized (
            select c.* from unnest(job_ids, copied_in) wanted (id, batch), lateral (
                select ctid as row_id, job_id, namespace_id, {complete} as complete from ingest_gc.collected_job
                where job_id = wanted.id and batch_id = wanted.batch
                  and (restorable_until is not null and ({named} or restored_at is null)) is true offset 0) c
            where (c.namespace_id in (select asked.id from unnest(batch_namespaces) asked (id), {owners} where {active})) is true),
        back as (
            insert into public.ingest_job ({columns}) overriding system value
            select {values} from ingest_gc.collected_job where ctid = any(array(select row_id from source))
            on conflict do nothing returning id::text collate "default", "namespaceId"::text collate "default" as namespace_id),
        traced as (
            update ingest_gc.collected_job c
            set restored_at = now(), (fields, layout_id, restorable_until) = (
                select c.fields, c.layout_id, c.restorable_until where not {complete})
            where ctid = any(array(select row_id from source where (job_id in (select id from back)) is true))),
        counted as (select namespace_id, count(*) as jobs from back group by 1)
        select array(select id from back), array(select namespace_id from counted), array(select jobs from counted)
        into restored_ids, changed_namespaces, changed_jobs;
        perform set_config('lock_timeout', '200', true);

        -- 4. Hold them if that was asked for, and cancel their unsent webhooks.
        {placeHolds};
        {withdrawWebhooks};
        insert into ingest_gc.batch (id, run_id, outcome, namespace_ids, jobs)
        values (this_batch, current_setting('ingest_gc.run')::uuid, 'committed', changed_namespaces, changed_jobs);

        -- 5. Lock each namespace's two counters without waiting, and add exactly the rows that were inserted.
        for this_owner in
            select changed.*, batch_organizations[array_position(batch_namespaces, changed.namespace)] as organization
            from unnest(changed_namespaces, changed_jobs) changed (namespace, jobs)
        loop
            update public.namespace set "totalIngestJobs" = "totalIngestJobs" + this_owner.jobs, "updatedAt" = now() at time zone 'UTC'
            where id = (select id from public.namespace where id = this_owner.namespace
                        and (status = 'ACTIVE' and "organizationId" = this_owner.organization) is true for no key update skip locked);
            if not found then
                busy_owners := busy_owners || ('namespace ' || this_owner.namespace);
                continue;
            end if;
            update public.organization set "totalIngestJobs" = "totalIngestJobs" + this_owner.jobs
            where id = (select id from public.organization where id = this_owner.organization
                        and (status = 'ACTIVE') is true for no key update skip locked);
            if not found then
                busy_owners := busy_owners || ('organization ' || this_owner.organization);
            end if;
        end loop;
        if busy_owners is not null then
            result := 'busy';
            raise exception 'a counter is busy';
        end if;
        result := 'committed';
    exception
        when insufficient_resources or system_error then
            raise;
        -- The error's text may quote a copy or a value of --set, so it goes to no log.
        when query_canceled or others then
            if exists (select from pg_prepared_statements where name = 'ingest_gc_locks') then
                deallocate ingest_gc_locks;
            end if;
            get stacked diagnostics error_state = returned_sqlstate, error_text = message_text,
                                    error_constraint = constraint_name, error_column = column_name;
    end;

    perform set_config('ingest_gc.result', jsonb_build_object(
        'result', result, 'namespace_ids', changed_namespaces, 'jobs', changed_jobs, 'busy_owners', busy_owners,
        'seconds', extract(epoch from clock_timestamp() - began), 'error_state', error_state,
        'error_constraint', error_constraint, 'error_column', error_column,
        'error_text', case when current_setting('ingest_gc.rehearsal')::boolean and {noOverrides} then error_text end)::text, true);
end $restore$
