-- The frame of a batch: the outer block that runs the steps in collect.sql or restore.sql. It reads the batch's input,
-- handles errors and stores the result.
--
-- ingest-gc sends the input, this block and the COMMIT as one message, and the server starts only when the whole
-- message has arrived. Agentset therefore never waits for ingest-gc's network connection or JVM.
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

    -- Store the result for ingest-gc to read. An error message may quote a customer's data, so it is included only for
    -- a rehearsal that was given no sensitive values.
    perform set_config('ingest_gc.result', jsonb_build_object(
        'result', result, 'namespace_ids', changed_namespaces, 'jobs', changed_jobs, 'restored_jobs', restored_ids,
        'queued', deliveries, 'seconds', extract(epoch from clock_timestamp() - began),
        'negative_counters', negative_counters, 'busy_owners', busy_owners, 'problems', problems,
        'failed_namespace', namespace_now, 'error_state', error_state, 'error_constraint', error_constraint,
        'error_column', error_column,
        'error_text', case when rehearsal and not {hasPrivateInput} then error_text end)::text, true);
end $batch$
