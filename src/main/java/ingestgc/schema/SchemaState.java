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
 * The version and tables of the {@code ingest_gc} schema, as visible to the current database role.
 *
 * <p>The schema may be missing or out of date. Commands handle this in three ways:
 *
 * <ul>
 *   <li>Commands that write to the database upgrade the schema first.
 *   <li>A dry run and {@code explain} use whichever tables exist.
 *   <li>Other read-only commands check the schema's {@link #status} before querying it.
 * </ul>
 *
 * @param version the schema version. It is 0 if the schema does not exist, or if the schema is outdated and the role
 *     cannot read its version.
 * @param readable the tables that the role may read
 * @param seeded false if the tables lack the rows that are inserted when the schema is created, as after restoring a
 *     schema-only dump or on a new logical replication subscriber
 */
public record SchemaState(int version, List<String> tables, List<String> readable, boolean seeded) {
    public enum Status {
        /** The schema has not been created yet. */
        ABSENT,
        /** The current role lacks the privilege to read at least one of the schema's tables. */
        UNREADABLE,
        /** The schema is older than the version that this release of ingest-gc uses. */
        OUTDATED,
        READY
    }

    /**
     * A SQL condition that is true unless a newer release of ingest-gc has upgraded the schema. Long-running work
     * checks the condition in each transaction, because an upgrade can happen at any time.
     */
    public static final Condition IS_NOT_NEWER =
            condition("not exists (select from ingest_gc.migration where version > {0})", inline(Migrations.LATEST));

    /**
     * A query that reads the version and table names of the {@code ingest_gc} schema from the system catalog. The
     * version is read from the SQL comment on the {@code migration} table rather than from the table's rows. Every role
     * can read the comment, and logical replication does not overwrite it with the publisher's version.
     */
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

    /** Returns the state of the schema, which is read with {@link #read} on first use and then cached in {@code db}. */
    public static SchemaState of(Database db) {
        return db.cachedFact(SchemaState.class, () -> read(db));
    }

    /**
     * Reads the current state of the {@code ingest_gc} schema from the database.
     *
     * @throws DatabaseException if the schema is newer than this release supports, or if its tables exist without their
     *     data, as after restoring a schema-only dump
     */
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
                    "the ingest_gc schema is at version %s, newer than this release's version %s: use a newer ingest-gc"
                            .formatted(schema.version, Migrations.LATEST));
        }
        return schema;
    }

    SchemaState requireSeeded() {
        if (!seeded) {
            throw DatabaseException.unsuitable(
                    "the ingest_gc schema has its tables but not its rows, as after restoring a schema-only"
                            + " dump or on a replication subscriber: restore or replicate its data, run"
                            + " `ingest-gc migrate --adopt` if this has become the real database, or recreate the"
                            + " schema. To recreate it, first stop the schedule, because the settings and holds are"
                            + " dropped with the schema. Then run `drop schema ingest_gc cascade`, run sql/role.sql"
                            + " again if you use it, and keep the schedule stopped until you have restored the"
                            + " original settings (`ingest-gc settings apply`) and holds");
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

    /**
     * Returns {@code db} if the {@code ingest_gc} schema is ready to be queried. If the schema does not exist yet,
     * returns a stand-in on which every query returns no rows, so that read-only commands still work.
     *
     * @throws DatabaseException if the schema is outdated, or the current role may not read all of its tables
     */
    public Database tablesOrEmpty(Database db) {
        return switch (status()) {
            case READY -> db;
            case ABSENT -> db.withoutIngestGcTables();
            case OUTDATED ->
                throw DatabaseException.unsuitable(
                        "the ingest_gc schema is older than this release of ingest-gc: run `ingest-gc migrate`");
            case UNREADABLE ->
                throw DatabaseException.unsuitable("this role may not read all tables of the schema ingest_gc:"
                        + " as an administrator, run sql/reader.sql (again, after an upgrade),"
                        + " and log in as ingest_gc_reader or a member of it");
        };
    }

    /**
     * Returns {@code db} if the {@code ingest_gc} schema contains {@code table}, or otherwise a stand-in on which every
     * query returns no rows.
     */
    public Database tableOrEmpty(Database db, String table) {
        return tables.contains(table) ? db : db.withoutIngestGcTables();
    }

    /**
     * Returns {@code db} if {@code table} exists and the current role may read it, or otherwise a stand-in on which
     * every query returns no rows. Use this method only for a table that the command can do without.
     */
    public Database tableOrEmptyIfUnreadable(Database db, String table) {
        return readable.contains(table) ? db : db.withoutIngestGcTables();
    }
}
