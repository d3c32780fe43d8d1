package ingestgc.safety;

import static java.util.stream.Collectors.joining;

import ingestgc.db.Database;
import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import ingestgc.host.HostTables;
import ingestgc.safety.Permission.Need;
import ingestgc.schema.SchemaState;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.jooq.Table;
import org.jspecify.annotations.Nullable;

/** The privileges that the current database role has on Agentset's tables. */
public final class Grants {
    /**
     * The columns of one table, and the role's privileges on that table.
     *
     * @param has a list of entries such as {@code "exists id"} for a column that exists, {@code "select id"} for a
     *     privilege on a column, and {@code "select"} for a privilege on the whole table
     * @param statuses the possible values of the table's {@code status} column, or an empty list if that column is not
     *     an enum
     */
    private record Granted(String name, String role, List<String> has, List<String> statuses) {}

    private final Map<String, Granted> tables = new HashMap<>();

    public static Grants of(Database db) {
        return db.cachedFact(Grants.class, () -> new Grants(db));
    }

    private Grants(SqlExecutor db) {
        Sql.of("""
                select c.relname::text as name, quote_ident(current_user) as role,
                       array(select privilege || ' ' || attname
                             from pg_attribute, unnest(array['exists', 'select', 'update']) privilege
                             where attrelid = c.oid and attnum > 0 and not attisdropped
                               and case privilege when 'exists' then true
                                        else has_column_privilege(c.oid, attnum, privilege) end
                             union all
                             select privilege from unnest(array['select', 'insert', 'delete']) privilege
                             where has_table_privilege(c.oid, privilege)) as has,
                       array(select enumlabel::text from pg_attribute join pg_enum on enumtypid = atttypid
                             where attrelid = c.oid and attname = 'status') as statuses
                from pg_class c join pg_namespace s on s.oid = c.relnamespace and s.nspname = 'public'
                where c.relname = any({tables}::name[]) and c.relkind in ('r', 'p')
                """)
                .with("tables", Permission.READ.needs(), Need::table)
                .list(db, Granted.class)
                .forEach(table -> tables.put(table.name(), table));
    }

    /**
     * Returns whether the table {@code ingest_job} is missing, which means that this is not Agentset's database. Only
     * this table identifies Agentset, because names such as {@code organization} and {@code document} are common in
     * other applications.
     */
    boolean lacksJobs() {
        return !tables.containsKey(HostTables.storedName(HostTables.JOB));
    }

    /**
     * Returns the elements of {@code values} that are valid for the table's {@code status} column. If that column is
     * not an enum, all the values are returned.
     */
    public List<String> knownStatuses(Table<?> table, List<String> values) {
        return knownStatuses(tables.get(HostTables.storedName(table)), values);
    }

    private static List<String> knownStatuses(@Nullable Granted table, List<String> values) {
        return table == null || table.statuses().isEmpty()
                ? values
                : values.stream().filter(table.statuses()::contains).toList();
    }

    public boolean allow(Permission purpose) {
        return lacking(purpose).isEmpty();
    }

    public List<Finding> lacking(Permission... purposes) {
        return Stream.of(purposes)
                .flatMap(purpose -> purpose.needs().stream())
                .flatMap(need -> lacking(need).stream())
                .distinct()
                .toList();
    }

    private Optional<Finding> lacking(Need need) {
        String name = need.table();
        Granted table = tables.get(name);
        if (table == null) {
            return Optional.of(missing("the table " + name));
        } else if (need.privilege().equals(Need.STATUSES)) {
            List<String> unknown = new ArrayList<>(need.columns());
            unknown.removeAll(knownStatuses(table, need.columns()));
            return unknown.isEmpty()
                    ? Optional.empty()
                    : Optional.of(new Finding(
                            Finding.Check.SCHEMA,
                            "the status of " + name + " no longer has the value " + String.join(", ", unknown)
                                    + ", which a rule needs",
                            "-- Use a release of ingest-gc that supports this version of Agentset."));
        } else if (!without("exists", need, table).isEmpty()) {
            return Optional.of(missing("the column " + without("exists", need, table) + " of " + name));
        }
        String columns = without(need.privilege(), need, table);
        String privilege =
                need.privilege() + (columns.isEmpty() ? "" : " (" + columns + ")") + " on public.\"" + name + '"';
        if (need.columns().isEmpty() ? table.has().contains(need.privilege()) : columns.isEmpty()) {
            return Optional.empty();
        }
        return Optional.of(new Finding(
                Finding.Check.GRANTS,
                table.role() + " lacks " + privilege,
                "grant " + privilege + " to " + table.role() + ";"));
    }

    /**
     * Returns a finding for each schema privilege that the role lacks. The role must be able to use Agentset's schema.
     * If {@code writing} is true, it must also be able to read and write the tables of the ingest_gc schema, or to
     * create that schema.
     */
    public static List<Finding> missingSchemaPrivileges(SqlExecutor tx, boolean writing) {
        return Sql.of("""
                with ours as (select oid from pg_namespace where nspname = 'ingest_gc'),
                     lacking (privilege, writing) as (
                    select 'usage on schema ' || nspname, nspname = 'ingest_gc' from pg_namespace
                    where nspname in ('public', 'ingest_gc') and not has_schema_privilege(oid, 'usage')
                    union all
                    select 'create on schema ingest_gc', true from ours
                    where not has_schema_privilege(oid, 'create')
                      and not exists (select from pg_class where relnamespace = ours.oid)
                    union
                    select 'select, insert, update, delete on all tables in schema ingest_gc', true
                    from ours join pg_class c on c.relnamespace = ours.oid and c.relkind = 'r',
                         unnest(array['select', 'insert', 'update', 'delete']) privilege
                    where not has_table_privilege(c.oid, privilege)
                    union all
                    select null, true
                    where not exists (select from ours) and not has_database_privilege(current_database(), 'create'))
                select case when writing then 'grants' else 'schema-usage' end as check,
                       quote_ident(current_user)
                           || coalesce(' lacks ' || privilege, ' may not create the schema ingest_gc') as problem,
                       coalesce('grant ' || privilege || ' to ', 'create schema ingest_gc authorization ')
                           || quote_ident(current_user) || ';' as fix
                from lacking where {writing} or not writing order by privilege desc
                """).with("writing", writing).list(tx, Finding.class);
    }

    /**
     * Checks that the database role can read the tables of holds and stored settings. Returns the problem and its fix,
     * or an empty list if there is no problem.
     *
     * <p>Both tables can protect jobs from deletion. A hold is an operator's instruction to keep jobs, and a stored
     * setting can exclude a namespace, for example. Without these tables, a command would report protected jobs as
     * deletable.
     */
    public static List<Finding> findUnreadableHoldsOrSettings(SqlExecutor db, SchemaState schema) {
        if (Stream.of("hold", "schedule_setting")
                .allMatch(table ->
                        !schema.tables().contains(table) || schema.readable().contains(table))) {
            return List.of();
        }
        List<String> needed = Stream.of("hold", "schedule_setting", "cursor", "listed", "owner", "noted", "watch")
                .filter(schema.tables()::contains)
                .map(table -> "ingest_gc." + table)
                .toList();
        return Sql.of("""
                select 'grants' as check, role || ' may not read the holds and the stored settings' as problem,
                       format('grant usage on schema ingest_gc to %1$s; grant select on %2$s to %1$s;',
                              role, {tables}) as fix
                from quote_ident(current_user) role
                """).with("tables", String.join(", ", needed)).list(db, Finding.class);
    }

    private static String without(String privilege, Need need, Granted table) {
        return need.columns().stream()
                .filter(column -> !table.has().contains(privilege + " " + column))
                .map(column -> '"' + column + '"')
                .collect(joining(", "));
    }

    private static Finding missing(String what) {
        return new Finding(
                Finding.Check.SCHEMA,
                what + " is missing",
                "-- Point DATABASE_URL at Agentset's database, with Agentset's migrations applied.");
    }
}
