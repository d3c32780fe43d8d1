-- Only `ingest-gc settings` writes the schedule's settings from now on.

-- When `settings` stored the value. It stays null for one that a sweep remembered, which may have come from a stray shell.
alter table ingest_gc.schedule_setting add stored_at timestamptz;

-- A role that was granted the values column by column reads the new one too.
do $$
declare
    reader text;
begin
    for reader in
        select distinct case grantee when 0 then 'public' else grantee::regrole::text end
        from pg_attribute, aclexplode(attacl)
        where attrelid = 'ingest_gc.schedule_setting'::regclass and attname = 'value' and privilege_type = 'SELECT'
    loop
        execute format('grant select (stored_at) on ingest_gc.schedule_setting to %s', reader);
    end loop;
end $$;
