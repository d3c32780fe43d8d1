-- Removes what sql/watch.sql installed. Run it as an administrator. Runs go back to reading the whole table.

do $$
declare
    tables text[] := array['public.ingest_job', 'public.document'];
begin
    -- Wait briefly for one table and not at all for the other, so that Agentset neither queues long nor deadlocks.
    set local lock_timeout = '100ms';
    for attempt in 1..200 loop
        begin
            execute format('lock table %s', tables[1 + attempt % 2]);
            execute format('lock table %s nowait', tables[2 - attempt % 2]);
            drop schema if exists ingest_gc_watch cascade;
            return;
        exception when lock_not_available then
            null;
        end;
        perform pg_sleep(0.2);
    end loop;
    raise 'Agentset kept its tables busy for a minute, so nothing was removed';
end $$;
