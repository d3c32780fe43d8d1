-- The frame around collect.sql and restore.sql: a batch's input, what happens after an error, and its result.
--
-- ingest-gc sends the input, this block and the COMMIT as one message, and the server starts only when all of it has
-- arrived. So Agentset never waits for our network or our JVM.
do $batch$
declare
    this_batch          constant uuid := current_setting('ingest_gc.batch');
    this_run            constant uuid := current_setting('ingest_gc.run');
    job_columns         constant text[] := current_setting('ingest_gc.columns');
    -- The jobs are in the order of their namespaces.
    job_ids             constant text[] := current_setting('ingest_gc.jobs');
    batch_namespaces    constant text[] := current_setting('ingest_gc.namespaces');
    batch_organizations constant text[] := current_setting('ingest_gc.organizations');
    -- Empty, or the table and the id of an owner that was busy the last time.
    awaited             constant text[] := current_setting('ingest_gc.awaited');
    -- A rehearsal has no jobs and no lease, and is rolled back.
    rehearsal           constant boolean := current_setting('ingest_gc.rehearsal');

    -- Each step first sets the outcome that the batch has if it ends in that step.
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
    -- If this is set, an error goes to the server's log under it.
    log_as              text;
    error_state         text;
    error_text          text;
    error_constraint    text;
    error_column        text;
begin
    -- An exception in this inner block undoes its work and releases its locks, and the server logs nothing.
    begin
        {steps}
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

    -- An error's text may quote a customer's row, so it is returned only if there was none to quote.
    perform set_config('ingest_gc.result', jsonb_build_object(
        'result', result, 'namespace_ids', changed_namespaces, 'jobs', changed_jobs, 'restored_jobs', restored_ids,
        'queued', deliveries, 'seconds', extract(epoch from clock_timestamp() - began),
        'negative_counters', negative_counters, 'busy_owners', busy_owners, 'problems', problems,
        'failed_namespace', namespace_now, 'error_state', error_state, 'error_constraint', error_constraint,
        'error_column', error_column,
        'error_text', case when rehearsal and not {hasPrivateInput} then error_text end)::text, true);
end $batch$
