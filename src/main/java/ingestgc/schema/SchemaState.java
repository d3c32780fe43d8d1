package ingestgc.schema;

import ingestgc.db.DatabaseException;
import ingestgc.db.Session;
import ingestgc.db.Sql;
import java.util.List;
import java.util.Optional;

/**
 * The state of the schema {@code ingest_gc}, as this role sees it.
 *
 * @param version 0 if there is no schema, or if it is older than this jar and the role cannot read which it is
 * @param readable the tables that the role may read
 * @param seeded false if the tables lack their first rows, as after a schema-only dump or on a new subscriber
 */
public record SchemaState(int version, List<String> tables, List<String> readable, boolean seeded) {
    /** The version is also in a comment, which any role can read and which logical replication does not copy. */
    private static final Sql CATALOG = Sql.of("""
            select coalesce(max(substring(obj_description(c.oid, 'pg_class') from '^Format (\\d+)$')::int)
                            filter (where relname = 'migration'), 0) as version,
                   coalesce(array_agg(relname::text), '{}') as tables,
                   coalesce(array_agg(relname::text) filter (
                       where has_schema_privilege(s.oid, 'usage') and has_any_column_privilege(c.oid, 'select')), '{}') as readable,
                   true as seeded
            from pg_namespace s join pg_class c on c.relnamespace = s.oid
            where s.nspname = 'ingest_gc' and c.relkind = 'r'
            """);

    /** Refuses a schema that is newer than this jar, or that lacks its first rows. */
    public static SchemaState read(Session db) {
        return readEvenIfUnseeded(db).requireSeeded();
    }

    static SchemaState readEvenIfUnseeded(Session db) {
        SchemaState schema = CATALOG.one(db, SchemaState.class);
        if (schema.canRead("migration", "lease")) {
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
            throw DatabaseException.unsuitable(
                    "the ingest_gc schema has its tables but not its rows, as after a schema-only dump or on a subscriber:"
                            + " restore or replicate its data, run `ingest-gc migrate --adopt` if this has become the real database,"
                            + " or `drop schema ingest_gc cascade` and run sql/role.sql again if you use that");
        }
        return this;
    }

    public boolean exists() {
        return has("migration");
    }

    public boolean has(String table) {
        return tables.contains(table);
    }

    public boolean isCurrent() {
        return version == Migrations.LATEST;
    }

    public boolean canRead(String... names) {
        return readable.containsAll(List.of(names));
    }

    /** Whether it is this jar's version, and the role may read all of it. */
    public boolean isReadable() {
        return isCurrent() && readable.containsAll(tables);
    }

    /** For commands that only read: false before the first run, and a refusal unless {@link #isReadable}. */
    public boolean requireReadableIfPresent() {
        if (exists() && !readable.containsAll(tables)) {
            throw DatabaseException.unsuitable("this role may not read all tables of the schema ingest_gc:"
                    + " as an administrator, run sql/reader.sql, and then `grant ingest_gc_reader to` this role");
        } else if (exists() && !isCurrent()) {
            throw DatabaseException.unsuitable("the ingest_gc schema is older than this jar: run `ingest-gc migrate`");
        }
        return exists();
    }
}
