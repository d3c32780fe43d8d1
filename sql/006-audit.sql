-- The audit trail, and the trace that a restore leaves.

-- One command of an operator's. Its result is null until it has ended.
create table ingest_gc.action (
    id        uuid primary key,
    at        timestamptz not null default now(),
    who       text not null,
    command   text not null,
    arguments text not null,
    result    text
);

-- A job that came back, by the batch that had collected it. It goes with that batch's row in `collected`.
create table ingest_gc.restored (
    job_id       text collate "C",
    batch_id     uuid,
    namespace_id text not null,
    at           timestamptz not null default now(),
    primary key (job_id, batch_id)
);
create index on ingest_gc.restored (batch_id, namespace_id);

-- A role that could read the history can read these too, so that its `status` and `history` go on working.
do $$
declare
    reader text;
begin
    for reader in
        select case grantee when 0 then 'public' else grantee::regrole::text end from pg_class, aclexplode(relacl)
        where oid = 'ingest_gc.collected'::regclass and grantee <> relowner and privilege_type = 'SELECT'
    loop
        execute format('grant select on ingest_gc.action, ingest_gc.restored to %s', reader);
    end loop;
end $$;
