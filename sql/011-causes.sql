-- Codes take the place of sentences wherever something is decided, and a run records the namespaces that it skipped.

-- Why a delivery was cancelled. On one that was sent, it says that its job was restored or erased, which bars a replay.
alter table ingest_gc.delivery add cause text;
update ingest_gc.delivery
set cause = case reason when 'the endpoint was deleted' then 'endpoint-deleted'
                        when 'the job was restored' then 'restored'
                        when 'its namespace was deleted' then 'namespace-deleted'
                        else 'erased' end
where state in ('cancelled', 'delivered', 'handed-over') and reason is not null;

-- An attempt that found no connection cannot have arrived.
alter table ingest_gc.attempt drop constraint attempt_outcome_check, add constraint attempt_outcome_check
    check (outcome in ('unknown', 'delivered', 'handed-over', 'failed', 'unreachable', 'rejected')) not valid;

alter table ingest_gc.run add namespaces_missing_documents bigint not null default 0;

-- A role that was granted these tables column by column reads the new columns too.
do $$
declare
    statement text;
begin
    for statement in
        select distinct format('grant select (%I) on %s to %s', added, attrelid::regclass,
                               case grantee when 0 then 'public' else grantee::regrole::text end)
        from (values ('ingest_gc.delivery', 'reason', 'cause'),
                     ('ingest_gc.run', 'skipped', 'namespaces_missing_documents')) columns (tab, known, added)
        join pg_attribute on attrelid = tab::regclass and attname = known, aclexplode(attacl)
        where privilege_type = 'SELECT'
    loop
        execute statement;
    end loop;
end $$;
