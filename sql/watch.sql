-- Installs the watch, a set of optional triggers that record a note whenever a job finishes or loses a document. A run
-- then checks only the noted jobs instead of scanning all jobs. Run this script as an administrator in Agentset's
-- database, after sql/role.sql if you use that script. To remove the watch, run sql/unwatch.sql.
--
-- The watch's tables and function are in a separate schema, ingest_gc_watch, which belongs to the owner of Agentset's
-- tables. A role that owns a trigger's function or table can run code in Agentset's transactions, so ingest-gc's role
-- is only allowed to read and delete notes.

do $install$
declare
    host      name := (select tableowner from pg_tables where schemaname = 'public' and tablename = 'document');
    tables    text[] := array['public.ingest_job', 'public.document'];
    collector name;
    change    record;
    lacking   text;
begin
    select string_agg(fix, ' ') into lacking from (
        select distinct format('grant %I to %I;', tableowner, current_user) from pg_tables
        where schemaname = 'public' and tablename in ('ingest_job', 'document') and not pg_has_role(tableowner, 'usage')
        union all
        select format('grant create on database %I to %I;', current_database(), current_user)
        where not has_database_privilege(current_database(), 'create')) fixes (fix);
    if lacking is not null then
        raise insufficient_privilege using message =
            'Nothing was changed. A role with more privileges must first run: ' || lacking;
    end if;

    -- Lock both tables, waiting briefly for the first and not at all for the second. Agentset's statements are then
    -- never blocked for long, and no deadlock can occur.
    set local lock_timeout = '100ms';
    for attempt in 1..200 loop
        begin
            execute format('lock table %s', tables[1 + attempt % 2]);
            execute format('lock table %s nowait', tables[2 - attempt % 2]);
            drop schema if exists ingest_gc_watch cascade;
            exit;
        exception when lock_not_available then
            if attempt = 200 then
                raise 'Agentset kept its tables busy for a minute, so nothing was installed';
            end if;
        end;
        perform pg_sleep(0.2);
    end loop;

    execute format('create schema ingest_gc_watch authorization %I', host);

    -- The notes, one row for each recorded change to a job. The table has no unique key, because a unique key would
    -- make Agentset's transactions wait for each other.
    create table ingest_gc_watch.note (job_id text not null, emptied_at timestamptz) with (vacuum_truncate = off);
    alter table ingest_gc_watch.note replica identity full;
    create index on ingest_gc_watch.note (job_id);

    -- A single row that holds the time since which every change has been recorded, and the state of the triggers at
    -- installation.
    create table ingest_gc_watch.installed (at timestamptz not null, triggers text not null);
    alter table ingest_gc_watch.installed replica identity full;

    -- If a publication covers all tables, make the new tables unlogged so that they are not published. Subscribers do
    -- not have these tables, so publishing them would stop replication.
    if exists (select from pg_publication where puballtables) then
        alter table ingest_gc_watch.note set unlogged;
        alter table ingest_gc_watch.installed set unlogged;
        raise notice 'The watch is unlogged, to stay out of a publication. Install it again after a crash or failover.';
    end if;

    -- The trigger function, which writes the notes. If an insert fails or waits over 100 ms for a lock, the note is
    -- dropped and Agentset's statement still succeeds. The next full scan finds the job instead.
    create function ingest_gc_watch.note() returns trigger language plpgsql security definer
    set search_path = pg_catalog, pg_temp set lock_timeout = '100ms' as $note$
    begin
        if tg_argv[0] = 'deleted' then
            insert into ingest_gc_watch.note select distinct "ingestJobId", statement_timestamp() from old_rows;
        elsif tg_argv[0] = 'moved' then
            insert into ingest_gc_watch.note select distinct job, statement_timestamp()
            from (select "ingestJobId" as job from old_rows except all select "ingestJobId" from new_rows) lost;
        elsif tg_argv[0] = 'ingest_job' then
            insert into ingest_gc_watch.note select new.id
            where new.status::text in ('COMPLETED', 'FAILED', 'CANCELLED');
        elsif tg_argv[0] = 'document' then
            insert into ingest_gc_watch.note select old."ingestJobId", clock_timestamp()
            where old."ingestJobId" is distinct from new."ingestJobId";
        elsif tg_argv[0] = 'truncated' then
            update ingest_gc_watch.installed set at = clock_timestamp() where true;
        else
            insert into ingest_gc_watch.note
            select id from new_rows where status::text in ('COMPLETED', 'FAILED', 'CANCELLED');
        end if;
        return null;
    exception when others then
        raise warning 'ingest_gc_watch: a change was not noted (SQLSTATE %)', sqlstate;
        return null;
    end $note$;
    revoke all on function ingest_gc_watch.note from public;

    -- Create the statement-level triggers. None of them names a column, because that would prevent Agentset's
    -- migrations from changing the column's type.
    for change in select * from (values
        ('deleted', 'delete', 'document', 'referencing old table as old_rows'),
        ('moved', 'update', 'document', 'referencing old table as old_rows new table as new_rows'),
        ('truncated', 'truncate', 'document', ''),
        ('added', 'insert', 'ingest_job', 'referencing new table as new_rows'),
        ('changed', 'update', 'ingest_job', 'referencing new table as new_rows')) changes (name, event, tab, rows)
    loop
        execute format('create trigger ingest_gc_%s after %s on public.%s %s'
                       ' execute function ingest_gc_watch.note(%1$L)',
                       change.name, change.event, change.tab, change.rows);
        execute format('alter table public.%s enable always trigger ingest_gc_%s', change.tab, change.name);
    end loop;

    -- Create two row-level triggers for logical replication, which does not fire the statement-level triggers for row
    -- changes. These two fire only for the rows that a subscription applies.
    for change in select * from (values ('update or delete', 'document'),
        ('insert or update', 'ingest_job')) changes (event, tab)
    loop
        execute format('create trigger ingest_gc_replicated after %s on public.%s for each row'
                       ' execute function ingest_gc_watch.note(%2$L)', change.event, change.tab);
        execute format('alter table public.%s enable replica trigger ingest_gc_replicated', change.tab);
    end loop;

    -- This view reports whether the triggers are intact, and gives a value that changes whenever one is altered.
    -- Disabling a trigger, even briefly, rewrites its row in pg_trigger and so changes the row's xmin.
    create view ingest_gc_watch.triggers as
    select coalesce(string_agg(t.oid || ':' || t.xmin, ' ' order by t.oid), '') as triggers,
           count(*) filter (where tgname <> 'ingest_gc_replicated' and tgenabled in ('A', 'O')) = 5
           and (count(*) filter (where tgname = 'ingest_gc_replicated' and tgenabled in ('A', 'R')) = 2
                or not exists (select from pg_subscription_rel where srrelid = to_regclass('public.document')))
               as intact
    from pg_trigger t where tgfoid = 'ingest_gc_watch.note'::regproc
    and tgrelid in (to_regclass('public.document'), to_regclass('public.ingest_job'));
    insert into ingest_gc_watch.installed select clock_timestamp(), triggers from ingest_gc_watch.triggers;
    -- Insert a sentinel note with an empty job id. While this row exists, no run has consumed any notes.
    insert into ingest_gc_watch.note values ('');

    execute format('alter table ingest_gc_watch.note owner to %1$I;'
                   'alter table ingest_gc_watch.installed owner to %1$I;'
                   'alter view ingest_gc_watch.triggers owner to %1$I;'
                   'alter function ingest_gc_watch.note owner to %1$I',
                   host);
    revoke all on all tables in schema ingest_gc_watch from public;
    for collector in
        select rolname from pg_roles where rolname <> host
        and (rolname = 'ingest_gc' or oid = (select nspowner from pg_namespace where nspname = 'ingest_gc'))
    loop
        execute format('revoke all on all tables in schema ingest_gc_watch from %1$I;'
                       'revoke all on schema ingest_gc_watch from %1$I; grant usage on schema ingest_gc_watch to %1$I;'
                       'grant select on all tables in schema ingest_gc_watch to %1$I;'
                       'grant delete on ingest_gc_watch.note to %1$I', collector);
    end loop;
    if to_regrole('ingest_gc_reader') is not null then
        grant usage on schema ingest_gc_watch to ingest_gc_reader;
        grant select on all tables in schema ingest_gc_watch to ingest_gc_reader;
    end if;
end $install$;
