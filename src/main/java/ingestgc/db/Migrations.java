package ingestgc.db;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Objects;
import org.jooq.impl.DSL;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Creates and upgrades our schema, {@code ingest_gc}, from the files in {@code sql/}. */
public final class Migrations {
    /** A file's place in this list is its version. A released file never changes. */
    static final List<String> FILES = List.of("001-runs.sql", "002-webhooks.sql");

    public static final int LATEST = FILES.size();

    private static final Logger LOG = LoggerFactory.getLogger(Migrations.class);
    /** "ingestgc" in ASCII. The lock ends with the transaction, so it is safe through a pooler. */
    private static final long LOCK = 0x696e676573746763L;

    private Migrations() {}

    /** Applies what is missing, all or nothing, and returns the version that it found. */
    public static int apply(Database db) {
        if (Migrations.version(db) == LATEST) {
            return LATEST;
        }
        int found = db.transaction(Limits.BRIEF, tx -> {
            Sql.of("select 1 from pg_advisory_xact_lock({lock})")
                    .with("lock", LOCK)
                    .run(tx);
            // "If not exists" would ask for CREATE on the database even when an administrator made the schema.
            if (Sql.of("select 1 from pg_namespace where nspname = 'ingest_gc'").run(tx) == 0) {
                Sql.of("create schema ingest_gc").run(tx);
            }
            int version = version(tx);
            for (int next = version + 1; next <= LATEST; next++) {
                Sql.of(DSL.raw(read(FILES.get(next - 1)))).run(tx);
                Sql.of("insert into ingest_gc.migration (version) values ({next})")
                        .with("next", next)
                        .run(tx);
            }
            return version;
        });
        if (found < LATEST) {
            LOG.info("migrated the ingest_gc schema from version {} to {}", found, LATEST);
        }
        return found;
    }

    /** For commands that do not migrate: false before the first run, and a refusal for any version but ours. */
    public static boolean isPresent(Database db) {
        int version = Migrations.version(db);
        if (version > 0 && version < LATEST) {
            throw new DatabaseException(
                    Fault.UNSUITABLE, "the ingest_gc schema is at version " + version + ": run `ingest-gc migrate`");
        }
        return version > 0;
    }

    /** For commands that can do without our schema: whether it is current and this role may read it. */
    public static boolean isReadable(Database db) {
        return db.transaction(
                Limits.BRIEF, tx -> Sql.of("""
                select bool_and(has_schema_privilege(s.oid, 'usage') and has_table_privilege(c.oid, 'select'))
                from pg_namespace s join pg_class c on c.relnamespace = s.oid
                where s.nspname = 'ingest_gc' and c.relkind = 'r'
                """).first(tx, Boolean.class).orElse(false) && version(tx) == LATEST);
    }

    /** The schema's version, 0 if there is none. A schema newer than this jar is refused. */
    public static int version(Session tx) {
        if (Sql.of("select 1 from pg_tables where schemaname = 'ingest_gc' and tablename = 'migration'")
                        .run(tx)
                == 0) {
            return 0;
        }
        int version = Sql.of("select coalesce(max(version), 0) from ingest_gc.migration")
                .one(tx, Integer.class);
        if (version > LATEST) {
            throw new DatabaseException(
                    Fault.UNSUITABLE,
                    "the ingest_gc schema is at version %s, newer than this jar's %s: use a newer ingest-gc"
                            .formatted(version, LATEST));
        }
        return version;
    }

    static String read(String file) {
        try (InputStream in = Objects.requireNonNull(Migrations.class.getResourceAsStream("/sql/" + file))) {
            return new String(in.readAllBytes(), UTF_8);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
