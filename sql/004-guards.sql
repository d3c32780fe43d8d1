-- Stacked holds, the addresses of the real database, and compressed copies.
--
-- A logical subscriber is migrated before its publisher, and meanwhile receives rows of the old shape. So no column is
-- dropped here and no key is changed.

-- Each reason is a hold of its own. That is a new key, and therefore a new table.
alter table ingest_gc.hold rename to old_hold;
alter index ingest_gc.hold_pkey rename to old_hold_pkey;

-- What must not be collected or erased. The kind 'everything', with an empty id, is a pause.
create table ingest_gc.hold (
    kind   text constraint hold_kind check (kind in ('everything', 'organization', 'namespace', 'job')),
    id     text,
    who    text not null,
    -- Empty if none was given.
    reason text default '',
    since  timestamptz not null default now(),
    until  timestamptz,
    -- If not zero, it keeps only the jobs that were updated less than this long ago, and preserves no records.
    min_age interval default '0',
    primary key (kind, id, reason, min_age)
);
create index on ingest_gc.hold (kind) where min_age > '0';
insert into ingest_gc.hold select kind, id, who, coalesce(reason, ''), since, until from ingest_gc.old_hold;

do $$
declare
    granted record;
begin
    for granted in
        select privilege_type, case grantee when 0 then 'public' else grantee::regrole::text end as role
        from pg_class, aclexplode(relacl) where oid = 'ingest_gc.old_hold'::regclass and grantee <> relowner
    loop
        execute format('grant %s on ingest_gc.hold to %s', granted.privilege_type, granted.role);
    end loop;
end $$;
drop table ingest_gc.old_hold;

-- The addresses at which this database was adopted. Reached at any other, it is a copy.
alter table ingest_gc.home add addresses text[] not null default '{}';

-- When a run's settings last listed this id.
alter table ingest_gc.listed add seen_at timestamptz not null default now();

-- Two runs that pruned at the same time could each leave an event to the other.
delete from ingest_gc.event e where not exists (select from ingest_gc.delivery where event_id = e.id);

-- The job's row as it was when it was last noted, so that a run need not look up the jobs that it will keep anyway.
alter table ingest_gc.noted add namespace_id text, add status text, add updated_at timestamp;

-- For `restore` and `explain`.
create index on ingest_gc.owed (job_id collate "C");

-- A copy is compressed as its job was. Where the server has lz4, that is much the quicker method.
alter table ingest_gc.copy alter fields set storage extended;
alter table ingest_gc.owed alter name set storage extended, alter error set storage extended;
do $$
begin
    if exists (select from pg_settings where name = 'default_toast_compression' and 'lz4' = any(enumvals)) then
        execute 'alter table ingest_gc.copy alter fields set compression lz4';
        execute 'alter table ingest_gc.owed alter name set compression lz4, alter error set compression lz4';
    end if;
end $$;
