-- Hand-over to Agentset's own task, and endpoints that ask us to slow down.

alter table ingest_gc.delivery
    -- The run that Agentset's task API started for it.
    add task_run   text,
    -- Part of the idempotency key. `retry` and `replay` raise it, so that the API starts a new run.
    add generation integer not null default 0,
    drop constraint delivery_state_check,
    add constraint delivery_state_check
        check (state in ('pending', 'parked', 'delivered', 'handed-over', 'cancelled', 'forgotten')) not valid;

alter table ingest_gc.attempt
    drop constraint attempt_outcome_check,
    add constraint attempt_outcome_check
        check (outcome in ('unknown', 'delivered', 'handed-over', 'failed', 'rejected')) not valid;

-- How many requests it gets at once since it asked us to slow down. Null if there is no such limit.
alter table ingest_gc.endpoint add concurrency real;

alter table ingest_gc.run add handed_over bigint not null default 0;
