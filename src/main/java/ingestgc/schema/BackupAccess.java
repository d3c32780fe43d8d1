package ingestgc.schema;

import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import java.util.List;
import org.jooq.impl.DSL;

/**
 * Lets the owner of Agentset's tables read ours. Otherwise its {@code pg_dump} fails, and a dump that leaves our schema
 * out has no holds. That role could read all of this content before we copied it.
 */
public final class BackupAccess {
    private static final Sql LACKING = Sql.of("""
            select format('grant usage on schema ingest_gc to %1$s;'
                          ' grant select on all tables in schema ingest_gc to %1$s;'
                          ' grant select on all sequences in schema ingest_gc to %1$s;', host.relowner::regrole)
            from pg_class host join pg_namespace public on public.oid = host.relnamespace, pg_namespace ours
            where public.nspname = 'public' and host.relname = 'ingest_job' and ours.nspname = 'ingest_gc' and exists (
                select from pg_class c where c.relnamespace = ours.oid and case when c.relkind in ('r', 'S') then
                    not (has_schema_privilege(host.relowner, ours.oid, 'usage')
                         and has_table_privilege(host.relowner, c.oid, 'select')) end)
            """);

    private BackupAccess() {}

    /** The SQL that grants what it lacks. */
    public static List<String> lackingGrants(SqlExecutor db) {
        return LACKING.list(db, String.class);
    }

    /** Follows every migration. For a role that does not own our schema, the server grants nothing and only warns. */
    static void grant(SqlExecutor tx) {
        lackingGrants(tx).forEach(grants -> Sql.of(DSL.raw(grants)).run(tx));
    }
}
