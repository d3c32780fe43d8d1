-- One row for each collected job, in place of the arrays in `collected` and the tables `copy` and `restored`.

-- The columns that ingest_job had when a copy was made, by column number, and the table that those numbers belong to.
create table ingest_gc.copy_layout (
    id       uuid primary key,
    relation oid not null,
    columns  text[] not null
);

-- One deletion of one job. What is no longer known, or never was, is null.
create table ingest_gc.collected_job (
    job_id           text collate "C" not null,
    batch_id         uuid not null,
    run_id           uuid not null,
    collected_at     timestamptz not null default now(),
    kept_until       timestamptz not null,
    -- Null where there is no copy, or no longer is.
    restorable_until timestamptz,
    restored_at      timestamptz,
    -- The job's own updatedAt.
    updated_at       timestamp(3),
    layout_id        uuid,
    -- The row or its copy has expired, and only a hold keeps it.
    preserved        boolean not null default false,
    namespace_id     text collate "C" not null,
    organization_id  text,
    status           text,
    external_id      text,
    -- The copy: the whole job, each column as its text. It holds customers' content and secrets.
    fields           text[]
);
alter table ingest_gc.collected_job alter external_id set statistics 0, alter fields set statistics 0;
do $$
begin
    if exists (select from pg_settings where name = 'default_toast_compression' and 'lz4' = any(enumvals)) then
        execute 'alter table ingest_gc.collected_job alter fields set compression lz4';
        execute 'alter table ingest_gc.event alter body set compression lz4';
    end if;
end $$;

-- No process of the previous release may add to the old tables while they are read.
lock table ingest_gc.collected, ingest_gc.copy, ingest_gc.restored;

insert into ingest_gc.copy_layout
select distinct md5(concat(relation, columns))::uuid, relation, columns from ingest_gc.collected
where relation is not null and columns is not null;

insert into ingest_gc.collected_job
select job.id, c.batch_id, run_id, c.at, kept_until, case when fields is not null then coalesce(restorable_until, now()) end,
       (select at from ingest_gc.restored where job_id = job.id and batch_id = c.batch_id),
       fields[updated_at]::timestamp, case when fields is not null then layout end, false,
       c.namespace_id, organization_id, status, external_id, fields
from (select *, md5(concat(relation, columns))::uuid as layout, array_position(columns, 'updatedAt') as updated_at
      from ingest_gc.collected order by at offset 0) c
cross join unnest(job_ids, statuses, external_ids) job (id, status, external_id)
left join lateral (select fields from ingest_gc.copy where job_id = job.id and batch_id = c.batch_id offset 0) copy on true;

alter table ingest_gc.collected_job add primary key (job_id, batch_id);
create index on ingest_gc.collected_job (collected_at);
create index on ingest_gc.collected_job (namespace_id, job_id);
-- What maintenance has still to do. The history goes by its stored retention, or by its age if `history` is set.
create index collected_job_copies on ingest_gc.collected_job (restorable_until) where restorable_until is not null and not preserved;
create index collected_job_by_retention on ingest_gc.collected_job (kept_until) where restorable_until is null and not preserved;
create index collected_job_by_age on ingest_gc.collected_job (collected_at) where restorable_until is null and not preserved;
create index collected_job_preserved on ingest_gc.collected_job (job_id) where preserved;

-- A deleted namespace now counts as erased once only held records are left of it. This says that some are.
alter table ingest_gc.owner add preserved boolean not null default false;

-- The state of the holds for which a run has checked the preserved rows. Only the latest such run has it.
alter table ingest_gc.run add holds_reviewed text;

-- Each role keeps its access to the history, but reads the copies only if it could before.
do $$
declare
    granted record;
begin
    for granted in
        select distinct privilege_type, case grantee when 0 then 'public' else grantee::regrole::text end as role,
               exists (select from pg_class old join pg_attribute on attrelid = old.oid, aclexplode(old.relacl || attacl) copies
                       where old.oid = 'ingest_gc.copy'::regclass and attname = 'fields'
                         and (copies.grantee, copies.privilege_type) = (history.grantee, 'SELECT')) as reads_copies
        from pg_class c join pg_attribute on attrelid = c.oid, aclexplode(relacl || attacl) history
        where c.oid = 'ingest_gc.collected'::regclass and grantee <> relowner
    loop
        execute format('grant %s on ingest_gc.copy_layout to %s', granted.privilege_type, granted.role);
        execute format('grant %s %s on ingest_gc.collected_job to %s', granted.privilege_type,
                       case when granted.privilege_type = 'SELECT' and not granted.reads_copies then
                           '(job_id, batch_id, run_id, collected_at, kept_until, restorable_until, restored_at, updated_at,'
                           ' layout_id, preserved, namespace_id, organization_id, status, external_id)' end,
                       granted.role);
        if granted.privilege_type = 'SELECT' then
            execute format('grant select (preserved) on ingest_gc.owner to %1$s; grant select (holds_reviewed) on ingest_gc.run to %1$s', granted.role);
        end if;
    end loop;
end $$;

drop table ingest_gc.collected, ingest_gc.copy, ingest_gc.restored;
