-- A run records what it skipped, and a batch what it restored. Some schemas of format 11 have these columns already.

-- What a run skipped because documents are missing, which alone does not keep it from being a success.
alter table ingest_gc.run add if not exists jobs_missing_documents bigint not null default 0,
                          add if not exists worst_missing_documents text[] not null default '{}';

-- Which jobs a batch of `restore` put back, in case the answer to its COMMIT is lost.
alter table ingest_gc.batch add if not exists restored_jobs text[] not null default '{}';

-- A role that was granted these tables column by column reads the new columns too.
do $$
declare
    statement text;
begin
    for statement in
        select distinct format('grant select (%I) on %s to %s', added, attrelid::regclass,
                               case grantee when 0 then 'public' else grantee::regrole::text end)
        from (values ('ingest_gc.run', 'skipped', 'jobs_missing_documents'),
                     ('ingest_gc.run', 'skipped', 'worst_missing_documents'),
                     ('ingest_gc.batch', 'jobs', 'restored_jobs')) columns (tab, known, added)
        join pg_attribute on attrelid = tab::regclass and attname = known, aclexplode(attacl)
        where privilege_type = 'SELECT'
    loop
        execute statement;
    end loop;
end $$;
