-- The schema ingest_gc as it is today, for reading. ingest-gc builds it from the numbered migrations, and a test checks
-- that the result is the same. There are no foreign keys. Only the columns marked CONTENT hold customers' texts or
-- secrets.
create schema ingest_gc;

---- Runs

-- The migrations that have been applied.
create table ingest_gc.migration (
    version    integer primary key,
    applied_at timestamptz not null default now()
);

-- One row: the cluster and database that are the real one, and its adopted addresses. Anywhere else it is a clone.
create table ingest_gc.home (
    singleton boolean primary key default true check (singleton),
    cluster   text,
    database  oid not null,
    addresses text[] not null default '{}'
);

-- One row: the only run that may collect.
create table ingest_gc.lease (
    singleton  boolean primary key default true check (singleton),
    holder     uuid,
    expires_at timestamptz not null default now()
);

-- One sweep. Without a finished_at, it is in progress if it holds the lease, and crashed if not.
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
    settings       jsonb,                            -- those that differed from their defaults
    version        text,
    machine        text,
    scheduled      boolean not null default true,    -- false if a flag narrowed it
    kept_until     timestamptz not null default now() + interval '30 days',
    handed_over    bigint not null default 0,
    holds_reviewed text,                             -- the state of the holds for which it checked the preserved rows
    -- What it skipped because documents are missing, and the ids of the first few of those namespaces.
    namespaces_missing_documents bigint not null default 0,
    jobs_missing_documents       bigint not null default 0,
    worst_missing_documents      text[] not null default '{}'
);
create index on ingest_gc.run (started_at);

-- One of the schedule's settings, which only `ingest-gc settings` changes. One that has no row has its default.
create table ingest_gc.schedule_setting (
    name      text primary key,
    value     text not null,
    stored_at timestamptz                            -- null if a sweep of an earlier release remembered it
);

-- An id in the settings' lists that was found in Agentset's tables. If it is gone later, it was deleted and not
-- mistyped.
create table ingest_gc.listed (
    kind    text,
    id      text,
    seen_at timestamptz not null default now(),
    primary key (kind, id)
);

-- Where the next run with the same selection goes on. No row means the start of ingest_job.
create table ingest_gc.cursor (
    selection text primary key,
    after_job text not null,
    moved_at  timestamptz not null default now()
);

-- One transaction that deleted or restored jobs. After a lost COMMIT the client inserts 'aborted' under the same id,
-- and whichever row exists is the outcome.
create table ingest_gc.batch (
    id            uuid primary key,
    run_id        uuid not null,
    outcome       text not null,
    at            timestamptz not null default statement_timestamp(),
    queued        integer not null default 0,
    namespace_ids text[] not null default '{}',
    jobs          integer[] not null default '{}',   -- how many in each of those namespaces
    restored_jobs text[] not null default '{}'
);
create index on ingest_gc.batch (at);

-- A job that the server would not delete, and the latest reason.
create table ingest_gc.rejected (
    job_id text primary key,
    error  text not null,
    at     timestamptz not null default now()
);

---- History and undo

-- One deletion of one job, with its undo copy. What is no longer known is null.
create table ingest_gc.collected_job (
    job_id           text collate "C",
    batch_id         uuid,
    run_id           uuid not null,
    collected_at     timestamptz not null default now(),
    kept_until       timestamptz not null,
    restorable_until timestamptz,                    -- null if there is no copy
    restored_at      timestamptz,
    updated_at       timestamp(3),                   -- the job's own updatedAt
    layout_id        uuid,
    preserved        boolean not null default false, -- it has expired, and only a hold keeps it
    namespace_id     text collate "C" not null,
    organization_id  text,
    status           text,
    external_id      text,                           -- CONTENT
    fields           text[],                         -- CONTENT: the copy, each column of the job as its text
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

-- The columns that ingest_job had when a copy was made, by column number, and the table that those numbers belong to.
create table ingest_gc.copy_layout (
    id       uuid primary key,
    relation oid not null,
    columns  text[] not null
);

-- A namespace that was collected from, and since when Agentset has not had it.
create table ingest_gc.owner (
    namespace_id    text primary key,
    organization_id text,
    gone_since      timestamptz,
    erased          boolean not null default false,  -- all its records are erased, except those that are held
    preserved       boolean not null default false   -- some are held
);

---- Operators

-- What must not be collected or erased. The kind 'everything', with an empty id, is a pause.
create table ingest_gc.hold (
    kind    text constraint hold_kind check (kind in ('everything', 'organization', 'namespace', 'job')),
    id      text,
    who     text not null,
    reason  text default '',
    since   timestamptz not null default now(),
    until   timestamptz,
    min_age interval default '0',                    -- if not zero, it keeps only younger jobs, and no records
    primary key (kind, id, reason, min_age)
);
create index on ingest_gc.hold (kind) where min_age > '0';

-- The audit trail: one command of an operator's, whose result is null until it has ended.
create table ingest_gc.action (
    id        uuid primary key,
    at        timestamptz not null default now(),
    who       text not null,
    command   text not null,
    arguments text not null,
    result    text
);

---- The outbox. URLs and secrets stay in Agentset's tables.

-- The body that tells of one deleted job, until the job is restored or erased.
create table ingest_gc.event (
    id              text collate "C" primary key,
    job_id          text collate "C" not null,
    body            text,                            -- CONTENT
    namespace_id    text collate "C",
    organization_id text
);
create index on ingest_gc.event (job_id);
create index on ingest_gc.event (namespace_id, job_id) where body is not null;

-- One event for one endpoint.
create table ingest_gc.delivery (
    id                 bigint generated always as identity primary key,
    event_id           text collate "C" not null,
    endpoint_id        text not null,
    state              text not null default 'pending'
                       check (state in ('pending', 'parked', 'delivered', 'handed-over', 'cancelled', 'forgotten')),
    attempts           integer not null default 0,   -- the number of the latest attempt
    uncounted_attempts integer not null default 0,   -- those that do not count towards webhook-max-attempts
    claim              uuid,                         -- set until an attempt is settled; it expires at due_at
    due_at             timestamptz not null default now(),
    reason             text,                         -- for people to read
    created_at         timestamptz not null default now(),
    finished_at        timestamptz,
    ready              boolean not null default false, -- pending and due. Senders read only these.
    kept_until         timestamptz not null default now() + interval '30 days',
    task_run           text,                         -- the run that Agentset's task API started for it
    generation         integer not null default 0,   -- part of that API's idempotency key
    cause              text,                         -- why it was cancelled, or may not be replayed: see CancelCause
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

-- One request. It is written with the claim, so it stays 'unknown' if its sender dies.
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

-- The circuit breaker and the rate limit of an endpoint that is failing or throttled. A healthy one has no row.
create table ingest_gc.endpoint (
    id            text primary key,
    failures      integer not null default 0,
    failing_since timestamptz not null default now(),
    wait_until    timestamptz,                       -- nothing is claimed for it before this time
    given_up      boolean not null default false,
    reason        text,
    rate          double precision                   -- requests a second, or null for no limit
);
create index on ingest_gc.endpoint (wait_until) where wait_until is not null;

-- An endpoint whose deliveries were cancelled because Agentset no longer had it. They are revived if it comes back.
create table ingest_gc.vanished (
    endpoint_id text primary key,
    at          timestamptz not null default now()
);

---- The optional watch, which sql/watch.sql installs

-- A job that may be garbage, or may become it without another note, as it was when it was last noted.
create table ingest_gc.noted (
    job_id       text primary key,
    emptied_at   timestamptz,
    namespace_id text,
    status       text,
    updated_at   timestamp
);

-- One row: the triggers as a run last saw them, and how far the full scan that backs them up has come.
create table ingest_gc.watch (
    singleton   boolean primary key default true check (singleton),
    fingerprint text not null,
    since       timestamptz not null default now(),
    scanned_at  timestamptz,
    after_job   text not null default ''
);
