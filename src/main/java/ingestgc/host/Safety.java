package ingestgc.host;

import static java.util.stream.Collectors.joining;

import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.Fault;
import ingestgc.db.Sql;
import java.util.ArrayList;
import java.util.List;

/** What must hold before anything is deleted. */
public final class Safety {
    /**
     * A document's insert locks its job through the foreign key, and that lock is how we notice it. Any other table
     * that references jobs would be emptied, or would block, behind a rule that knows nothing of it.
     */
    private static final Sql FOREIGN_KEYS = Sql.of("""
            with keys as (
                select k.conrelid::regclass as child, format('%I.%I', s.nspname, child.relname) as name, k.conname,
                       (s.nspname, child.relname, cardinality(k.conkey), a.attname, target.attname)
                           = ('public', 'document', 1, 'ingestJobId', 'id') as documents,
                       (select bool_and(t.tgenabled in ('O', 'A')) from pg_trigger t where t.tgconstraint = k.oid)
                           and current_setting('session_replication_role') <> 'replica' as enforced
                from pg_class job
                join pg_namespace js on js.oid = job.relnamespace and js.nspname = 'public'
                join pg_constraint k on k.confrelid = job.oid and k.contype = 'f' and k.conparentid = 0
                join pg_class child on child.oid = k.conrelid
                join pg_namespace s on s.oid = child.relnamespace
                join pg_attribute a on a.attrelid = child.oid and a.attnum = k.conkey[1]
                join pg_attribute target on target.attrelid = job.oid and target.attnum = k.confkey[1]
                where job.relname = 'ingest_job')
            select 'foreign keys' as check, format('the unknown table %s references ingest_job through %I', name, conname) as problem,
                   format(E'-- Use an ingest-gc that knows this table. Only if its rows may outlive their jobs:\\n'
                          '-- alter table %s drop constraint %I;', name, conname) as fix
            from keys where not documents
            union all
            select 'foreign keys', 'the foreign key from document to ingest_job is not enforced',
                   E'alter table public.document enable trigger all;\\nalter table public.ingest_job enable trigger all;\\n'
                   '-- And leave session_replication_role at its default.'
            from keys where documents and enforced is not true
            union all
            select 'foreign keys', 'the foreign key from document to ingest_job is missing',
                   'alter table public.document add foreign key ("ingestJobId") references public.ingest_job'
                   ' on update cascade on delete cascade not valid;'
            where not exists (select from keys where documents)
            """);

    /** The outbox makes event ids with {@code gen_random_uuid()}. */
    private static final Sql OLD_SERVER = Sql.of("""
            select 'server version' as check, '-- Upgrade the server.' as fix,
                   concat('PostgreSQL ', current_setting('server_version'), ' is older than 13') as problem
            where current_setting('server_version_num')::int < 130000
            """);

    private Safety() {}

    /** Refuses a database that is unsafe or unsuitable. Without {@code writing}, a read-only role passes. */
    public static void require(Database db, boolean writing) {
        refuse(findings(db, writing));
    }

    public static void refuse(List<Finding> findings) {
        if (!findings.isEmpty()) {
            throw new DatabaseException(
                    Fault.UNSUITABLE,
                    findings.stream().map(Finding::problem).collect(joining("; "))
                            + ". `ingest-gc doctor` prints the SQL that mends this");
        }
    }

    public static List<Finding> findings(Database db, boolean writing) {
        Grants grants = new Grants(db);
        List<Finding> findings = new ArrayList<>(Grants.onSchemas(db, writing));
        findings.addAll(grants.lacking(Access.READ));
        findings.addAll(writing ? grants.lacking(Access.COLLECT) : List.of());
        findings.addAll(OLD_SERVER.list(db, Finding.class));
        if (findings.stream().noneMatch(finding -> finding.check().equals("schema"))) {
            findings.addAll(FOREIGN_KEYS.list(db, Finding.class));
        }
        return findings.stream().distinct().toList();
    }
}
