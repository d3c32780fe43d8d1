package ingestgc.schema;

import ingestgc.db.DatabaseException;
import ingestgc.db.ErrorKind;
import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import java.util.List;

/**
 * What would make the pending migrations fail, as the catalog shows it. Nothing is tried, so {@code doctor} can ask
 * too.
 */
final class UpgradeObstacles {
    /** The roles whose rights a migration needs, and this role lacks. */
    private static final Sql OWNERS = Sql.of("""
            select relowner::regrole::text from pg_namespace s join pg_class c on relnamespace = s.oid
            where nspname = 'ingest_gc' and relkind = 'r' and not pg_has_role(relowner, 'usage')
            union
            select nspowner::regrole::text from pg_namespace
            where nspname = 'ingest_gc' and not has_schema_privilege(oid, 'create')
            """);

    /**
     * An index or a constraint depends on its table automatically too, and goes with it. A view is known by its rule.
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

    /** Another role's session shows its transaction's age only to a role with pg_read_all_stats. */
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

    static void refuse(SqlExecutor db, SchemaState schema) {
        if (schema.tables().isEmpty()) {
            return;
        }
        List<String> owners = OWNERS.list(db, String.class);
        if (!owners.isEmpty()) {
            throw DatabaseException.unsuitable("the schema ingest_gc needs an upgrade, which only its owner can make:"
                    + " run `ingest-gc migrate` as the role " + String.join(" and ", owners) + ", or as a member of it."
                    + " sql/role.sql hands the schema to the role ingest_gc, which then upgrades it by itself");
        }
        List<String> replaced = Migrations.REPLACED.entrySet().stream()
                .filter(migration -> migration.getKey() > schema.version())
                .flatMap(migration -> migration.getValue().stream())
                .toList();
        List<String> dependents = Sql.of(DEPENDENTS).with("replaced", replaced).list(db, String.class);
        if (!dependents.isEmpty()) {
            throw DatabaseException.unsuitable(
                    "the upgrade of the schema ingest_gc replaces what something else depends on: "
                            + String.join("; ", dependents)
                            + ". Drop that, or take the table out of that publication, and run"
                            + " `ingest-gc migrate`. Then make it again for the tables of sql/schema.sql");
        }
    }

    /** Says who kept a migration from its locks. */
    static DatabaseException namingBlockers(SqlExecutor db, DatabaseException timeout) {
        List<String> blockers = BLOCKERS.list(db, String.class);
        return blockers.isEmpty()
                ? timeout
                : new DatabaseException(
                        ErrorKind.CONTENTION,
                        "the upgrade of the schema ingest_gc waits for a transaction to end: "
                                + String.join("; ", blockers));
    }
}
