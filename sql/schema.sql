-- The current definition of the ingest_gc schema, for reference only. ingest-gc builds the schema from the numbered
-- migrations, and a test verifies that the result matches this file. The schema has no foreign keys. Only the columns
-- marked CONTENT can contain customers' text or secrets.
create schema ingest_gc;

---- Runs

-- The migrations that have been applied.
create table ingest_gc.migration (
    version    integer primary key,
    applied_at timestamptz not null default now()
);

-- The identity of the real database, in a single row: its cluster id, its database oid and its known addresses. A
-- database that does not match this row is treated as a clone.
create table ingest_gc.home (
    singleton boolean primary key default true check (singleton),
    cluster   text,
    database  oid not null,
    addresses text[] not null default '{}'
);

-- The lease that allows only one run to collect jobs at a time, in a single row. The holder is the id of that run.
create table ingest_gc.lease (
    singleton  boolean primary key default true check (singleton),
    holder     uuid,
    expires_at timestamptz not null default now()
);

-- The history of runs, with one row for each sweep. A run whose finished_at is null is still in progress if it holds
-- the lease, and has crashed otherwise.
create table ingest_gc.run (
    id             uuid primary key,
    started_at     timestamptz not null default now(),
    finished_at    timestamptz,
    stop           text,
    error          text,
    deleted        bigint not null default 0,
    skipped        bigint not null default 0,
    failed         bigint not null default 0,
    sweep_millis   bigint not null default 0,
    queued         bigint not null default 0,
    delivered      bigint not null default 0,
    pending        bigint,
    parked         bigint,
    exit_code      integer,
    undo           boolean not null default false,
    scan           text not null default 'full',
    settings       jsonb,                            -- the settings that differed from their defaults
    version        text,
    machine        text,
    scheduled      boolean not null default true,    -- false for a manual run (--namespace or --organization)
    kept_until     timestamptz not null default now() + interval '30 days',
    handed_over    bigint not null default 0,
    holds_reviewed text,                             -- checksum of the holds when preserved rows were last reviewed
    -- The number of namespaces and jobs that the run skipped because documents are missing, and the ids of the ten most
    -- affected namespaces.
    namespaces_missing_documents bigint not null default 0,
    jobs_missing_documents       bigint not null default 0,
    worst_missing_documents      text[] not null default '{}'
);
create index on ingest_gc.run (started_at);

-- The stored settings, which only `ingest-gc settings` changes. A setting that has no row has its default value.
create table ingest_gc.schedule_setting (
    name      text primary key,
    value     text not null,
    stored_at timestamptz                            -- null if a sweep of an earlier release stored the value
);

-- The ids that are listed in a setting and have been found in Agentset's tables. If such an id is missing later, this
-- table shows that its object was deleted, and that the id was not mistyped.
create table ingest_gc.listed (
    kind    text,
    id      text,
    seen_at timestamptz not null default now(),
    primary key (kind, id)
);

-- The position in ingest_job from which the next run with the same selection of jobs continues its scan. If there is no
-- row for a selection, the scan starts at the beginning.
create table ingest_gc.cursor (
    selection text primary key,
    after_job text not null,
    moved_at  timestamptz not null default now()
);

-- The outcome of each transaction that deleted or restored jobs, or corrected counters. If the connection is lost
-- during a COMMIT, ingest-gc tries to insert an 'aborted' row with the same id. Only one of the two rows can exist, so
-- that row determines the outcome.
create table ingest_gc.batch (
    id            uuid primary key,
    run_id        uuid not null,
    outcome       text not null,
    at            timestamptz not null default statement_timestamp(),
    queued        integer not null default 0,
    namespace_ids text[] not null default '{}',
    jobs          integer[] not null default '{}',   -- the number of jobs in each of namespace_ids
    restored_jobs text[] not null default '{}'
);
create index on ingest_gc.batch (at);

-- The jobs that the server refused to delete, each with its most recent error.
create table ingest_gc.rejected (
    job_id text primary key,
    error  text not null,
    at     timestamptz not null default now()
);

---- History and undo

-- The history of deleted jobs, with one row for each deletion of a job. The row also holds the job's undo copy, from
-- which the job can be restored. A value that has been erased or is unknown is null.
create table ingest_gc.collected_job (
    job_id           text collate "C",
    batch_id         uuid,
    run_id           uuid not null,
    collected_at     timestamptz not null default now(),
    kept_until       timestamptz not null,
    restorable_until timestamptz,                    -- null if there is no undo copy
    restored_at      timestamptz,
    updated_at       timestamp(3),                   -- the job's own updatedAt
    layout_id        uuid,
    preserved        boolean not null default false, -- true if the row has expired but a hold keeps it
    namespace_id     text collate "C" not null,
    organization_id  text,
    status           text,
    external_id      text,                           -- CONTENT
    fields           text[],                         -- CONTENT: the undo copy, with each column of the job as text
    primary key (job_id, batch_id)
);
create index on ingest_gc.collected_job (collected_at);
create index on ingest_gc.collected_job (namespace_id, job_id);
create index collected_job_copies on ingest_gc.collected_job (restorable_until)
where restorable_until is not null and not preserved;
create index collected_job_by_retention on ingest_gc.collected_job (kept_until)
where restorable_until is null and not preserved;
create index collected_job_by_age on ingest_gc.collected_job (collected_at)
where restorable_until is null and not preserved;
create index collected_job_preserved on ingest_gc.collected_job (job_id) where preserved;

-- The layouts of the undo copies. Each row lists the columns that ingest_job had when an undo copy was made, in order
-- of column number, with the oid of the table that those numbers refer to.
create table ingest_gc.copy_layout (
    id       uuid primary key,
    relation oid not null,
    columns  text[] not null
);

-- The namespaces from which jobs have been collected. If Agentset has since deleted a namespace, gone_since is the time
-- at which ingest-gc first noticed that.
create table ingest_gc.owner (
    namespace_id    text primary key,
    organization_id text,
    gone_since      timestamptz,
    erased          boolean not null default false,  -- true once all its records not under a hold are erased
    preserved       boolean not null default false   -- true if a hold kept some of its records
);

---- Operators

-- The holds, which prevent jobs from being collected and their records from being erased. A hold of the kind
-- 'everything', with an empty id, is a pause.
create table ingest_gc.hold (
    kind    text constraint hold_kind check (kind in ('everything', 'organization', 'namespace', 'job')),
    id      text,
    who     text not null,
    reason  text default '',
    since   timestamptz not null default now(),
    until   timestamptz,
    min_age interval default '0',                    -- if not zero, only younger jobs are held, and no records are kept
    primary key (kind, id, reason, min_age)
);
create index on ingest_gc.hold (kind) where min_age > '0';

-- The audit trail, with one row for each operator command. The result is null until the command has finished.
create table ingest_gc.action (
    id        uuid primary key,
    at        timestamptz not null default now(),
    who       text not null,
    command   text not null,
    arguments text not null,
    result    text
);

---- The webhook outbox. Endpoint URLs and secrets are stored only in Agentset's tables.

-- The webhook events, each of which reports the deletion of one job. The body is removed if the job is restored or its
-- records are erased.
create table ingest_gc.event (
    id              text collate "C" primary key,
    job_id          text collate "C" not null,
    body            text,                            -- CONTENT
    namespace_id    text collate "C",
    organization_id text
);
create index on ingest_gc.event (job_id);
create index on ingest_gc.event (namespace_id, job_id) where body is not null;

-- The webhook deliveries. Each row tracks the sending of one event to one endpoint.
create table ingest_gc.delivery (
    id                 bigint generated always as identity primary key,
    event_id           text collate "C" not null,
    endpoint_id        text not null,
    state              text not null default 'pending'
                       check (state in ('pending', 'parked', 'delivered', 'handed-over', 'cancelled', 'forgotten')),
    attempts           integer not null default 0,   -- the number of the latest attempt
    uncounted_attempts integer not null default 0,   -- attempts that do not count towards webhook-max-attempts
    claim              uuid,                         -- the token of the attempt in flight; expires at due_at
    due_at             timestamptz not null default now(),
    reason             text,                         -- a human-readable explanation of the state
    created_at         timestamptz not null default now(),
    finished_at        timestamptz,
    ready              boolean not null default false, -- pending and due; senders read only ready rows
    kept_until         timestamptz not null default now() + interval '30 days',
    task_run           text,                         -- the run that Agentset's task API started for the delivery
    generation         integer not null default 0,   -- part of the task API's idempotency key
    cause              text,                         -- why it was cancelled or cannot be replayed; see CancelCause
    check (state = 'pending' or not ready)
);
create index on ingest_gc.delivery (event_id);
create index on ingest_gc.delivery (endpoint_id, due_at) where ready;
create index on ingest_gc.delivery (due_at) where state = 'pending' and not ready;
create index on ingest_gc.delivery (state, endpoint_id, due_at) where state in ('pending', 'parked');
create index on ingest_gc.delivery (endpoint_id, finished_at) where state = 'cancelled';
create index on ingest_gc.delivery (finished_at) where finished_at is not null;
create index on ingest_gc.delivery (kept_until) where finished_at is not null;
create index delivery_claimed on ingest_gc.delivery (id) where claim is not null;

-- The delivery attempts, with one row for each HTTP request. The row is inserted when a sender claims the delivery,
-- before the request is sent, so its outcome remains 'unknown' if the sender crashes.
create table ingest_gc.attempt (
    delivery_id bigint,
    number      integer,
    started_at  timestamptz not null default now(),
    outcome     text not null default 'unknown' check (outcome in ('unknown', 'delivered', 'handed-over', 'failed',
        'unreachable', 'rejected')),
    status      integer,
    millis      bigint,
    primary key (delivery_id, number)
);

-- The circuit breaker state and rate limit of each endpoint that is failing or throttled. A healthy endpoint has no
-- row.
create table ingest_gc.endpoint (
    id            text primary key,
    failures      integer not null default 0,
    failing_since timestamptz not null default now(),
    wait_until    timestamptz,                       -- no request is sent to the endpoint before this time
    given_up      boolean not null default false,
    reason        text,
    rate          double precision                   -- requests per second, or null for no limit
);
create index on ingest_gc.endpoint (wait_until) where wait_until is not null;

-- The endpoints whose deliveries were cancelled because the endpoint was no longer in Agentset's tables. If such an
-- endpoint reappears, its deliveries become pending again.
create table ingest_gc.vanished (
    endpoint_id text primary key,
    at          timestamptz not null default now()
);

---- The watch: optional triggers, installed by sql/watch.sql, that record which jobs have changed

-- The candidate jobs that the watch has found. Each job may be garbage now, or may become garbage without firing a
-- trigger again. The columns hold the job's values from when it was last recorded.
create table ingest_gc.noted (
    job_id       text primary key,
    emptied_at   timestamptz,
    namespace_id text,
    status       text,
    updated_at   timestamp
);

-- The state of the watch, in a single row: a fingerprint of its triggers as a run last saw them, and the progress of
-- the periodic full scan that finds any jobs that the triggers missed.
create table ingest_gc.watch (
    singleton   boolean primary key default true check (singleton),
    fingerprint text not null,
    since       timestamptz not null default now(),
    scanned_at  timestamptz,
    after_job   text not null default ''
);
