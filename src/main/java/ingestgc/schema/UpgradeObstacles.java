package ingestgc.schema;

import ingestgc.db.DatabaseException;
import ingestgc.db.ErrorKind;
import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import java.util.List;

/**
 * Detects conditions that would make the pending migrations fail, such as missing privileges or dependent views. The
 * checks only read the system catalog, so {@code ingest-gc doctor} can run them too.
 */
final class UpgradeObstacles {
    /**
     * A query for the owners of the {@code ingest_gc} schema and tables that the current role may not change. An empty
     * result means that the current role has the privileges to run a migration.
     */
    private static final Sql OWNERS = Sql.of("""
            select relowner::regrole::text from pg_namespace s join pg_class c on relnamespace = s.oid
            where nspname = 'ingest_gc' and relkind = 'r' and not pg_has_role(relowner, 'usage')
            union
            select nspowner::regrole::text from pg_namespace
            where nspname = 'ingest_gc' and not has_schema_privilege(oid, 'create')
            """);

    /**
     * A query for the database objects, such as views, that would block a migration because they depend on a table or
     * column that it drops or alters. The table's own indexes and constraints are excluded, because they are dropped
     * with it. PostgreSQL records a view's dependencies under the view's rewrite rule, so the query translates each
     * such rule to its view.
     */
    private static final String DEPENDENTS = """
            select distinct format('%s depends on ingest_gc.%s',
                case classid when 'pg_rewrite'::regclass
                    then pg_describe_object(
                        'pg_class'::regclass, (select ev_class from pg_rewrite where oid = objid), 0)
                    else pg_describe_object(classid, objid, objsubid) end, name)
            from unnest({replaced}) name
            join pg_class c on relname = split_part(name, '.', 1) and relnamespace = to_regnamespace('ingest_gc')
            left join pg_attribute on attrelid = c.oid and attname = split_part(name, '.', 2)
            join pg_depend d on deptype = 'n' and (
                (refclassid = 'pg_class'::regclass and refobjid = c.oid and (name = relname or refobjsubid = attnum))
                or (refclassid = 'pg_type'::regclass and refobjid = reltype and name = relname))
            where not exists (
                select from pg_depend own
                where (own.classid, own.objid, own.refclassid, own.refobjid) = (d.classid, d.objid, d.refclassid, c.oid)
                  and own.deptype in ('a', 'i') and (name = relname or own.refobjsubid = attnum))
            order by 1 limit 20
            """;

    /**
     * A query that describes the other sessions that hold locks on {@code ingest_gc} tables. The start time of another
     * role's transaction is included only if the current role has {@code pg_read_all_stats}.
     */
    private static final Sql BLOCKERS = Sql.of("""
            select format('process %s (%s) has %s in use', pid,
                          concat_ws(', ', 'role ' || usename, nullif(application_name, ''),
                                    'in a transaction since ' || date_trunc('second', xact_start)),
                          min('ingest_gc.' || relname))
            from pg_locks join pg_class c on c.oid = relation join pg_namespace s on s.oid = relnamespace
            left join pg_stat_activity using (pid)
            where nspname = 'ingest_gc' and relkind = 'r' and granted and pid <> pg_backend_pid()
              and database = (select oid from pg_database where datname = current_database())
            group by pid, usename, application_name, xact_start order by xact_start limit 5
            """);

    private UpgradeObstacles() {}

    static void requireNone(SqlExecutor db, SchemaState schema) {
        if (schema.tables().isEmpty()) {
            return;
        }
        List<String> owners = OWNERS.list(db, String.class);
        if (!owners.isEmpty()) {
            throw DatabaseException.unsuitable(
                    "the schema ingest_gc needs an upgrade, which only its owner can apply: run"
                            + " `ingest-gc migrate` as the role " + String.join(" and ", owners)
                            + ", or as a member of it. Alternatively, run sql/role.sql to transfer the schema to the"
                            + " role ingest_gc, which then upgrades it automatically");
        }
        List<String> replaced = Migrations.REPLACED.entrySet().stream()
                .filter(migration -> migration.getKey() > schema.version())
                .flatMap(migration -> migration.getValue().stream())
                .toList();
        List<String> dependents = Sql.of(DEPENDENTS).with("replaced", replaced).list(db, String.class);
        if (!dependents.isEmpty()) {
            throw DatabaseException.unsuitable(
                    "the upgrade of the schema ingest_gc replaces tables or columns that other objects" + " depend on: "
                            + String.join("; ", dependents)
                            + ". Drop those objects (for a publication, remove the table from it) and run"
                            + " `ingest-gc migrate`. Then recreate them for the new tables, which sql/schema.sql"
                            + " describes");
        }
    }

    /**
     * Returns an exception that names the sessions whose locks are blocking a migration. If there are no such sessions,
     * returns the original {@code timeout}.
     */
    static DatabaseException namingBlockers(SqlExecutor db, DatabaseException timeout) {
        List<String> blockers = BLOCKERS.list(db, String.class);
        return blockers.isEmpty()
                ? timeout
                : new DatabaseException(
                        ErrorKind.CONTENTION,
                        "the upgrade of the schema ingest_gc is waiting for a transaction to end: "
                                + String.join("; ", blockers));
    }
}
