-- Copies for undo, holds, and what lets the outbox and the scan cost no more than their work.

-- One row: the cluster and database that this schema was made in. Anywhere else it is a copy.
create table ingest_gc.home (
    singleton boolean primary key default true check (singleton),
    cluster   text,
    database  oid not null
);

-- What must not be collected. The kind 'everything', with an empty id, is a pause.
create table ingest_gc.hold (
    kind   text check (kind in ('everything', 'organization', 'namespace', 'job')),
    id     text,
    who    text not null,
    reason text,
    since  timestamptz not null default now(),
    until  timestamptz,
    primary key (kind, id)
);

-- Ids in the settings' lists that a run found. One that is gone later was deleted, and not mistyped.
create table ingest_gc.listed (
    kind text,
    id   text,
    primary key (kind, id)
);

-- Every namespace that was collected from, and since when the host has not had it.
create table ingest_gc.owner (
    namespace_id    text primary key,
    organization_id text,
    gone_since      timestamptz,
    erased          boolean not null default false
);

-- What one transaction deleted in one namespace. The three arrays run in step.
create table ingest_gc.collected (
    batch_id         uuid,
    namespace_id     text,
    organization_id  text,
    run_id           uuid not null,
    at               timestamptz not null default now(),
    jobs             integer not null,
    job_ids          text[] not null,
    statuses         text[],
    external_ids     text[],
    kept_until       timestamptz not null,
    -- Null where there are no copies, or no longer are.
    restorable_until timestamptz,
    -- The names of the copies' fields by column number, and the table that those numbers belong to.
    columns          text[],
    relation         oid,
    primary key (batch_id, namespace_id)
);
create index on ingest_gc.collected (at);
create index on ingest_gc.collected (kept_until);
create index on ingest_gc.collected (restorable_until) where restorable_until is not null;
create index on ingest_gc.collected (namespace_id);
-- Compressing would lengthen a transaction that holds the host's jobs, here and in the next two tables.
alter table ingest_gc.collected alter job_ids set storage external, alter external_ids set storage external;

-- A whole job, each column as its text. It holds customers' content and secrets.
create table ingest_gc.copy (
    job_id       text collate "C",
    batch_id     uuid,
    namespace_id text not null,
    fields       text[] not null,
    primary key (job_id, batch_id)
);
alter table ingest_gc.copy alter fields set storage external;

-- A deleted job whose event and deliveries are still to be made.
create table ingest_gc.owed (
    id              bigint generated always as identity (cache 100) primary key,
    job_id          text not null,
    namespace_id    text not null,
    organization_id text not null,
    name            text,
    error           text,
    created_at      timestamp(3) not null,
    deleted_at      timestamptz not null default now(),
    endpoints       text[] not null,
    kept_until      timestamptz not null
);
alter table ingest_gc.owed alter name set storage external, alter error set storage external;

-- A job that the server would not delete, and its latest reason.
create table ingest_gc.rejected (
    job_id text primary key,
    error  text not null,
    at     timestamptz not null default now()
);

-- An endpoint whose deliveries were cancelled because the host no longer had it.
create table ingest_gc.vanished (
    endpoint_id text primary key,
    at          timestamptz not null default now()
);

-- With sql/watch.sql: the jobs that may be garbage, or may become it without a further note.
create table ingest_gc.noted (
    job_id     text primary key,
    emptied_at timestamptz
);

-- One row: the triggers as a run last saw them, and how far the full scan that backs them up has come.
create table ingest_gc.watch (
    singleton   boolean primary key default true check (singleton),
    fingerprint text not null,
    since       timestamptz not null default now(),
    scanned_at  timestamptz,
    after_job   text not null default ''
);

-- A batch now spans namespaces, and says by how many jobs it changes each.
alter table ingest_gc.batch add namespace_ids text[] not null default '{}', add jobs integer[] not null default '{}',
    alter at set default statement_timestamp();

alter table ingest_gc.run
    alter pending drop not null, alter pending drop default, alter parked drop not null, alter parked drop default,
    add exit_code integer,
    add undo      boolean not null default false,
    add scan      text not null default 'full',
    -- The settings that differed from their defaults.
    add settings  jsonb,
    add version   text,
    add machine   text,
    -- The lists that its flags narrowed it to, and whether it speaks for the health of the schedule.
    add narrowed  text not null default '',
    add usual     boolean not null default true;

-- An event loses its body when its job is restored or its owner is gone.
alter table ingest_gc.event alter body drop not null, add namespace_id text collate "C", add organization_id text;

-- A pending delivery is ready once it is due. Senders look only at those, however many others wait.
alter table ingest_gc.delivery add ready boolean not null default false check (state = 'pending' or not ready);

do $$
declare
    -- Format 2 did not store its `history`. Records that had outlived the default show that it was longer.
    kept timestamptz := case
        when (select min(at) from ingest_gc.batch) < (select max(started_at) from ingest_gc.run) - interval '31 days'
        then 'infinity' else now() + interval '30 days' end;
begin
    execute format('alter table ingest_gc.run add kept_until timestamptz not null default %L', kept);
    execute format('alter table ingest_gc.delivery add kept_until timestamptz not null default %L', kept);
    if not exists (select from ingest_gc.batch) and not exists (select from ingest_gc.event) then
        return;
    end if;

    update ingest_gc.batch set namespace_ids = array[namespace_id], jobs = array[cardinality(job_ids)]
    where cardinality(job_ids) > 0;
    insert into ingest_gc.collected (batch_id, namespace_id, organization_id, run_id, at, jobs, job_ids, kept_until)
    select b.id, namespace_id, n."organizationId", run_id, at, cardinality(job_ids), job_ids, kept
    from ingest_gc.batch b left join public.namespace n on n.id = namespace_id where cardinality(job_ids) > 0;

    -- A body shows each id with a prefix, which the stored id may or may not have.
    update ingest_gc.event set (namespace_id, organization_id) = (
        select coalesce((select id from public.namespace where id = data->>'namespaceId'),
                        substr(data->>'namespaceId', 4)),
               coalesce((select id from public.organization where id = data->>'organizationId'),
                        substr(data->>'organizationId', 5))
        from json_extract_path(body::json, 'data') data);

    insert into ingest_gc.owner (namespace_id, organization_id)
    select namespace_id, max(organization_id)
    from (select namespace_id, organization_id from ingest_gc.collected
          union select namespace_id collate "default", organization_id from ingest_gc.event) both_tables
    where namespace_id is not null group by 1;
    update ingest_gc.collected c set organization_id = owner.organization_id
    from ingest_gc.owner where owner.namespace_id = c.namespace_id and c.organization_id is null;

    insert into ingest_gc.vanished
    select endpoint_id, max(finished_at) from ingest_gc.delivery where state = 'cancelled' group by 1;
end $$;

alter table ingest_gc.batch drop namespace_id, drop job_ids;
alter table ingest_gc.run alter kept_until set default now() + interval '30 days';
alter table ingest_gc.delivery alter kept_until set default now() + interval '30 days';

create index on ingest_gc.event (namespace_id) where body is not null;
create index on ingest_gc.delivery (endpoint_id, due_at) where ready;
create index on ingest_gc.delivery (due_at) where state = 'pending' and not ready;
create index on ingest_gc.delivery (kept_until) where finished_at is not null;
create index on ingest_gc.delivery (endpoint_id, finished_at) where state = 'cancelled';
create index on ingest_gc.endpoint (paused_until) where paused_until is not null;
