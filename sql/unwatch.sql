-- Removes the triggers and the schema that sql/watch.sql installed. Run this script as an administrator. Afterwards,
-- every run scans the whole ingest_job table again.

do $$
declare
    tables text[] := array['public.ingest_job', 'public.document'];
begin
    -- Lock both tables, waiting briefly for the first and not at all for the second. Agentset's statements are then
    -- never blocked for long, and no deadlock can occur.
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
