package ingestgc.schema;

import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import java.util.List;
import org.jooq.impl.DSL;

/**
 * Grants read access to the {@code ingest_gc} schema to the role that owns Agentset's tables. Without that access,
 * {@code pg_dump} fails when that role backs up the database. Excluding the schema from the backup would lose the
 * holds, which protect chosen jobs from deletion. The grant exposes no new customer data, because the role can already
 * read that data in Agentset's tables.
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

    /**
     * Returns the GRANT statements that the owner of Agentset's tables needs in order to read the {@code ingest_gc}
     * schema. The list is empty if no privilege is missing.
     */
    public static List<String> lackingGrants(SqlExecutor db) {
        return LACKING.list(db, String.class);
    }

    /**
     * Grants the owner of Agentset's tables any missing read privileges on the {@code ingest_gc} schema. This method is
     * called after every migration. If the current role does not own the schema, the server grants nothing and only
     * issues a warning.
     */
    static void grant(SqlExecutor tx) {
        lackingGrants(tx).forEach(grants -> Sql.of(DSL.raw(grants)).run(tx));
    }
}
