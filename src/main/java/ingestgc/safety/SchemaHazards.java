package ingestgc.safety;

import static ingestgc.host.HostTables.DOCUMENT;
import static ingestgc.host.HostTables.JOB;
import static ingestgc.host.HostTables.NAMESPACE;
import static ingestgc.host.HostTables.ORGANIZATION;
import static ingestgc.host.HostTables.WEBHOOK;
import static ingestgc.host.HostTables.WEBHOOK_SCOPE;
import static org.jooq.impl.DSL.inline;

import ingestgc.db.Sql;
import ingestgc.host.HostTables;
import java.util.stream.Stream;
import org.jooq.Table;
import org.jooq.impl.DSL;

/**
 * Catalogue queries that detect conditions in Agentset's schema under which deleting a job is unsafe, such as a missing
 * foreign key. The schema can change during a run, so each transaction that deletes jobs repeats the queries after it
 * has locked the tables.
 */
public final class SchemaHazards {
    /**
     * A query that finds the tables in which row-level security could hide rows from the role. A hidden document would
     * make its job appear empty, and a hidden webhook endpoint or namespace would appear to be deleted.
     */
    private static final String HIDDEN_ROWS = """
            select 'row-level-security' as check,
                   format('row-level security on %s could hide rows from %I', name, current_user) as problem,
                   case when restricted is not null
                        then format('-- Limit the restrictive policy %I to other roles,'
                                    ' or run as the owner of the table.%s'
                                    '-- Or, as a superuser: alter role %I bypassrls;',
                                    restricted, chr(10), current_user)
                        else format('drop policy if exists %1$I on public.%2$I;%4$s'
                                    'create policy %1$I on public.%2$I to %3$I using (true);',
                                    'ingest_gc_' || current_user, name, current_user, chr(10)) end as fix
            from unnest(array[{tables}]) name, to_regclass('public.' || quote_ident(name)) tab, lateral (
                select min(polname::text) filter (where not polpermissive) as restricted,
                       bool_or(polname ^@ 'ingest_gc' and polcmd = '*' and pg_get_expr(polqual, tab) = 'true') as open
                from pg_policy where polrelid = tab
                 and exists (select from unnest(polroles) role where role = 0 or pg_has_role(role, 'usage'))) policies
            where row_security_active(tab) and (restricted is not null or open is not true)
            """;

    /**
     * A query that finds problems with the foreign keys that reference {@code ingest_job}.
     *
     * <p>The key from {@code document} must exist and be enforced. Because of that key, inserting a document locks the
     * job's row, and the lock prevents ingest-gc from deleting a job that is just receiving a document.
     *
     * <p>No other table may reference {@code ingest_job}. ingest-gc checks only for documents before it deletes a job,
     * so it could delete a job that the other table still needs.
     */
    private static final Sql KEYS = Sql.of("""
            with keys as (
                select oid, conname, conrelid, conparentid = 0 as declared,
                       (to_jsonb(c) -> 'conenforced' = 'false') is true as unenforced,
                       coalesce(pg_partition_root(conrelid), conrelid) = 'public.document'::regclass
                           and conkey = array(
                               select attnum from pg_attribute where attrelid = conrelid and attname = 'ingestJobId')
                           and confkey = array(
                               select attnum from pg_attribute where attrelid = confrelid and attname = 'id')
                           and (conparentid <> 0
                                or (conrelid, confrelid) = ('public.document'::regclass, 'public.ingest_job'::regclass))
                           as documents
                from pg_constraint c
                where contype = 'f'
                  and coalesce(pg_partition_root(confrelid), confrelid) = 'public.ingest_job'::regclass)
            select 'foreign-keys',
                   format('the unknown table %s references ingest_job through %I', child.identity, conname),
                   format('-- Use an ingest-gc that knows this table. Only if its rows may outlive their jobs:%s'
                          '-- alter table %s drop constraint %I;', chr(10), child.identity, conname)
            from keys, pg_identify_object('pg_class'::regclass, conrelid, 0) child where declared and not documents
            union all
            select 'foreign-keys', 'the foreign key from document to ingest_job is not enforced', fix from (
                select format('alter table public.document alter constraint %I enforced;', conname)
                from keys where documents and declared and unenforced
                union
                select format('alter table %s enable trigger all;', tgrelid::regclass) from pg_trigger
                where tgconstraint = any(array(select oid from keys where documents)) and tgenabled not in ('O', 'A')
                union
                select '-- Leave session_replication_role at its default.'
                where current_setting('session_replication_role') = 'replica') fixes (fix)
            union all
            select 'foreign-keys', 'the foreign key from document to ingest_job is missing',
                   'alter table public.document add foreign key ("ingestJobId") references public.ingest_job'
                   ' on update cascade on delete cascade not valid;'
            where not exists (select from keys where documents)
            union all
            select 'foreign-keys',
                   format('%s inherits from %s, but not its foreign keys', inhrelid::regclass, inhparent::regclass),
                   format('-- alter table %s no inherit %s;', inhrelid::regclass, inhparent::regclass)
            from pg_inherits
            where inhparent in ('public.document'::regclass, 'public.ingest_job'::regclass)
                and pg_partition_root(inhrelid) is null
            """);

    /**
     * A query that reports a missing index on {@code ingest_job.id} or {@code document."ingestJobId"}. Without the
     * second index, PostgreSQL would read the whole {@code document} table each time a run checks a page of jobs for
     * documents, and again for each job that is deleted.
     */
    private static final Sql INDEXES = Sql.of("""
            select 'index', format('no index on %s starts with %s', tab, col),
                   format('create index concurrently on public.%s (%I);', tab, col)
            from (values ('ingest_job', 'id'), ('document', 'ingestJobId')) needed (tab, col)
            where not exists (
                select from pg_index
                where indrelid = ('public.' || tab)::regclass and indisvalid and indpred is null
                  and pg_index_column_has_property(indexrelid, 1, 'orderable')
                  and (indkey[0], indcollation[0]) = (
                      select attnum, attcollation from pg_attribute where attrelid = indrelid and attname = col)
                offset 0)
            """);

    /**
     * A query that finds rewrite rules ({@code CREATE RULE}) on deleting from {@code ingest_job}, or on updating
     * {@code namespace} or {@code organization}. Such a rule can replace ingest-gc's statement and still return rows,
     * so that the statement would wrongly appear to have worked. In {@code pg_rewrite}, event type 2 is {@code UPDATE}
     * and 4 is {@code DELETE}.
     */
    private static final Sql REWRITE_RULES = Sql.of("""
            select 'rewrite-rules', format('the rule %I rewrites each %s of %s', rulename, statement, tab),
                   format('-- Only if Agentset can do without it:%s-- alter table public.%s disable rule %I;',
                          chr(10), tab, rulename)
            from (values ('ingest_job', 'DELETE', '4'), ('namespace', 'UPDATE', '2'), ('organization', 'UPDATE', '2'))
                 ours (tab, statement, event)
            join pg_rewrite on ev_class = ('public.' || tab)::regclass and ev_type = event::"char"
                and ev_enabled in ('O', 'A')
            """);

    /**
     * A query that combines all the checks in this class, and returns a {@link Finding} for each problem that makes
     * deleting jobs unsafe. The query fails if Agentset's tables do not exist.
     */
    public static final Sql ALL = Sql.of("{hidden} union all ({keys}) union all {indexes} union all {rules}")
            .with("hidden", hiddenRows(ORGANIZATION, NAMESPACE, JOB, DOCUMENT, WEBHOOK, WEBHOOK_SCOPE))
            .with("keys", KEYS)
            .with("indexes", INDEXES)
            .with("rules", REWRITE_RULES);

    private SchemaHazards() {}

    static Sql hiddenRows(Table<?>... tables) {
        return Sql.of(HIDDEN_ROWS)
                .with(
                        "tables",
                        DSL.list(Stream.of(tables)
                                .map(table -> inline(HostTables.storedName(table)))
                                .toList()));
    }
}
