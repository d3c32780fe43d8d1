-- The settings that the schedule relies on, and no customer's content in the planner's statistics.

-- A setting that a scheduled sweep took from a variable or the file, as it was written there.
create table ingest_gc.schedule_setting (
    name  text primary key,
    value text not null
);

-- A role has the access to the new table that it has to the holds, since a dry run needs both.
do $$
declare
    granted record;
begin
    for granted in
        select distinct privilege_type, case grantee when 0 then 'public' else grantee::regrole::text end as role
        from pg_class c join pg_attribute on attrelid = c.oid, aclexplode(relacl || attacl)
        where c.oid = 'ingest_gc.hold'::regclass and grantee <> relowner
    loop
        execute format('grant %s on ingest_gc.schedule_setting to %s', granted.privilege_type, granted.role);
    end loop;
end $$;

-- ANALYZE copies sample values into pg_stats, where `erase` cannot reach them. A target of 0 stops that. Changing a column
-- to its own type drops the samples that are there and rewrites nothing, but it also resets the column's storage.
do $$
declare
    content record;
begin
    for content in
        select attrelid::regclass as tab, attname, atttypid::regtype as type, attstorage = 'e' as external,
               to_jsonb(a) ->> 'attcompression' = 'l' as lz4
        from pg_attribute a join pg_class c on c.oid = attrelid
        where relnamespace = 'ingest_gc'::regnamespace and relkind = 'r' and relname || '.' || attname in (
            'copy.fields', 'collected.external_ids', 'event.body', 'owed.name', 'owed.error', 'rejected.error')
    loop
        execute format('alter table %1$s alter %2$I type %3$s, alter %2$I set statistics 0', content.tab, content.attname, content.type);
        if content.external then
            execute format('alter table %s alter %I set storage external', content.tab, content.attname);
        elsif content.lz4 then
            execute format('alter table %s alter %I set compression lz4', content.tab, content.attname);
        end if;
    end loop;
end $$;

-- The audit trail had the URL of --pushgateway, which can hold a token.
update ingest_gc.action set arguments = regexp_replace(arguments, '(--pushgateway[= ])\S+', '\1***', 'g')
where arguments like '%--pushgateway%';
alter table ingest_gc.action alter arguments type text;

-- The end of a role's name, such as gc.admin, was stored in the addresses as if it were a Supabase project.
update ingest_gc.home set addresses = addresses || array(
    select rtrim(replace(address || ' ', ending, ' '))
    from unnest(addresses) address, (select ' ' || substring(rolname from '\.([^.]+)$') || ' ' from pg_roles) roles (ending)
    where strpos(address || ' ', ending) > 0)
where singleton;
