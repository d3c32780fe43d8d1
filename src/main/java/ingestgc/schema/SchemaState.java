package ingestgc.schema;

import static org.jooq.impl.DSL.condition;
import static org.jooq.impl.DSL.inline;

import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import java.util.List;
import java.util.Optional;
import org.jooq.Condition;

/**
 * The state of the schema {@code ingest_gc}, as this role sees it. A command that writes upgrades the schema first. One
 * that only reads asks for its {@link #status}, except that a dry run and {@code explain} use whichever tables there
 * are.
 *
 * @param version 0 if there is no schema, or if it is older than this jar and the role cannot read which it is
 * @param readable the tables that the role may read
 * @param seeded false if the tables lack their first rows, as after a schema-only dump or on a new subscriber
 */
public record SchemaState(int version, List<String> tables, List<String> readable, boolean seeded) {
    public enum Status {
        /** No run has created the schema yet. */
        ABSENT,
        /** The role may not read all of its tables. */
        UNREADABLE,
        /** It is older than this jar. */
        OUTDATED,
        READY
    }

    /** For work that goes on for long: no newer release has upgraded the schema since it began. */
    public static final Condition IS_NOT_NEWER =
            condition("not exists (select from ingest_gc.migration where version > {0})", inline(Migrations.LATEST));

    /** The version is also in a comment, which any role can read and which logical replication does not copy. */
    private static final Sql CATALOG = Sql.of("""
            select coalesce(max(substring(obj_description(c.oid, 'pg_class') from '^Format (\\d+)$')::int)
                            filter (where relname = 'migration'), 0) as version,
                   coalesce(array_agg(relname::text), '{}') as tables,
                   coalesce(array_agg(relname::text) filter (
                       where has_schema_privilege(s.oid, 'usage') and has_any_column_privilege(c.oid, 'select')),
                           '{}') as readable,
                   true as seeded
            from pg_namespace s join pg_class c on c.relnamespace = s.oid
            where s.nspname = 'ingest_gc' and c.relkind = 'r'
            """);

    /** The same as {@link #read}, but only once for each command. */
    public static SchemaState of(Database db) {
        return db.cachedFact(SchemaState.class, () -> read(db));
    }

    /** Refuses a schema that is newer than this jar, or that lacks its first rows. */
    public static SchemaState read(SqlExecutor db) {
        return readEvenIfUnseeded(db).requireSeeded();
    }

    static SchemaState readEvenIfUnseeded(SqlExecutor db) {
        SchemaState schema = CATALOG.one(db, SchemaState.class);
        if (schema.readable.containsAll(List.of("migration", "lease"))) {
            Optional<Integer> stored = Sql.of(
                            "select max(version) from ingest_gc.migration where exists (table ingest_gc.lease)")
                    .first(db, Integer.class);
            schema = new SchemaState(
                    Math.max(schema.version, stored.orElse(0)), schema.tables, schema.readable, stored.isPresent());
        }
        if (schema.version > Migrations.LATEST) {
            throw DatabaseException.unsuitable(
                    "the ingest_gc schema is at version %s, newer than this jar's %s: use a newer ingest-gc"
                            .formatted(schema.version, Migrations.LATEST));
        }
        return schema;
    }

    SchemaState requireSeeded() {
        if (!seeded) {
            throw DatabaseException.unsuitable("the ingest_gc schema has its tables but not its rows,"
                    + " as after a schema-only dump or on a subscriber:"
                    + " restore or replicate its data,"
                    + " run `ingest-gc migrate --adopt` if this has become the real database,"
                    + " or start again. To start again, first stop the schedule,"
                    + " because the settings and holds are dropped with the schema."
                    + " Then run `drop schema ingest_gc cascade`, run sql/role.sql again if you use it,"
                    + " and keep the schedule stopped until the original's settings"
                    + " (`ingest-gc settings apply`) and holds are back");
        }
        return this;
    }

    public Status status() {
        if (!tables.contains("migration")) {
            return Status.ABSENT;
        } else if (!readable.containsAll(tables)) {
            return Status.UNREADABLE;
        }
        return version < Migrations.LATEST ? Status.OUTDATED : Status.READY;
    }

    /** Our tables, for a command that only reads. Before the first run they read as empty. */
    public Database tablesOrEmpty(Database db) {
        return switch (status()) {
            case READY -> db;
            case ABSENT -> db.withoutOurTables();
            case OUTDATED ->
                throw DatabaseException.unsuitable(
                        "the ingest_gc schema is older than this jar: run `ingest-gc migrate`");
            case UNREADABLE ->
                throw DatabaseException.unsuitable("this role may not read all tables of the schema ingest_gc:"
                        + " as an administrator, run sql/reader.sql (again, after an upgrade),"
                        + " and log in as ingest_gc_reader or a member of it");
        };
    }

    /** One of our tables. It reads as empty if this version of the schema lacks it. */
    public Database tableOrEmpty(Database db, String table) {
        return tables.contains(table) ? db : db.withoutOurTables();
    }

    /** The same for a table that a command can do without: it also reads as empty if the role may not read it. */
    public Database tableOrEmptyIfUnreadable(Database db, String table) {
        return readable.contains(table) ? db : db.withoutOurTables();
    }
}
