package ingestgc.db;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import org.jooq.impl.DSL;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Creates and upgrades our schema, {@code ingest_gc}, from the files in {@code sql/}. */
public final class Migrations {
    /** A file's place in this list is its version. A released file never changes. */
    static final List<String> FILES = List.of("001-runs.sql", "002-webhooks.sql", "003-undo.sql");

    public static final int LATEST = FILES.size();

    private static final Logger LOG = LoggerFactory.getLogger(Migrations.class);

    /** The key is "ingestgc" in ASCII. The lock ends with the transaction, so it is safe through a pooler. */
    private static final Sql LOCK = Sql.of("""
            set local lock_timeout = 0; select 1 from pg_advisory_xact_lock(x'696e676573746763'::bigint); set local lock_timeout = '1s'""");

    /** Tables that an administrator's run made would otherwise be closed to the scheduled role. */
    private static final Sql HAND_OVER = Sql.of("""
            do $$ declare made record; begin
                for made in select c.oid::regclass as name, nspowner::regrole as owner
                            from pg_namespace s join pg_class c on relnamespace = s.oid
                            where nspname = 'ingest_gc' and relkind = 'r' and relowner <> nspowner and pg_has_role(nspowner, 'usage')
                              and relowner = (select oid from pg_roles where rolname = current_user)
                loop execute format('alter table %s owner to %s', made.name, made.owner); end loop;
            end $$""");

    private Migrations() {}

    /** Creates or upgrades the schema on the way to other work. */
    public static void ensure(Database db) {
        if (pending(db)) {
            apply(db);
        }
    }

    /** The same for commands that have nothing to do before the first run: false then. */
    public static boolean upgradeIfPresent(Database db) {
        boolean present = version(db) > 0;
        if (present) {
            ensure(db);
        }
        return present;
    }

    /** Whether there is something to apply. It refuses where only a person may decide to. */
    public static boolean pending(Session db) {
        if (version(db) == LATEST) {
            return false;
        }
        // Only PostgreSQL 15 and later can publish a schema, and its description is the one way to ask on all versions.
        Sql.of("""
                select pubname::text from pg_publication p where puballtables or exists (
                    select from pg_depend d, pg_identify_object(d.classid, d.objid, 0) object
                    where d.refobjid = (select oid from pg_namespace where nspname = 'ingest_gc')
                      and object.type = 'publication namespace' and object.identity like '% ' || quote_ident(pubname))
                """).first(db, String.class).ifPresent(name -> {
            throw unsuitable(
                    "the publication " + name + " would take in the new tables of ingest_gc, which stops any subscriber"
                            + " that lacks them: first run `ingest-gc migrate` on each subscriber, or narrow the publication, and then run it here");
        });
        return true;
    }

    /** Applies what is missing, all or nothing, and returns the version that it found. */
    public static int apply(Database db) {
        int found = db.transaction(Limits.MIGRATION, tx -> {
            LOCK.run(tx);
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
            if (version < 3) {
                Home.adopt(tx);
            }
            HAND_OVER.run(tx);
            return version;
        });
        if (found < LATEST) {
            LOG.info("migrated the ingest_gc schema from version {} to {}", found, LATEST);
        }
        return found;
    }

    /** For commands that only read: false before the first run, and a refusal for any version but ours. */
    public static boolean isPresent(Session db) {
        int version = version(db);
        if (version > 0 && version < LATEST) {
            throw unsuitable("the ingest_gc schema is at version " + version + ": run `ingest-gc migrate`");
        }
        return version > 0;
    }

    /** For commands that can do without our schema: whether it is current and this role may read it. */
    public static boolean isReadable(Session db) {
        return mayRead(db).orElse(false) && version(db) == LATEST;
    }

    /** Empty if the schema has no tables. */
    public static Optional<Boolean> mayRead(Session db) {
        return Sql.of("""
                select bool_and(has_schema_privilege(s.oid, 'usage') and has_table_privilege(c.oid, 'select'))
                from pg_namespace s join pg_class c on c.relnamespace = s.oid
                where s.nspname = 'ingest_gc' and c.relkind = 'r'
                """).first(db, Boolean.class);
    }

    /** The schema's version, 0 if there is none. A schema newer than this jar is refused. */
    private static int version(Session db) {
        if (Sql.of("select 1 from pg_tables where schemaname = 'ingest_gc' and tablename = 'migration'")
                        .run(db)
                == 0) {
            return 0;
        }
        int version = Sql.of("select max(version) from ingest_gc.migration where exists (table ingest_gc.lease)")
                .first(db, Integer.class)
                .orElseThrow(
                        () -> unsuitable(
                                "the ingest_gc schema has its tables but not its rows, as after a schema-only dump:"
                                        + " restore its data, or `drop schema ingest_gc cascade` and run sql/role.sql again if you use that"));
        if (version > LATEST) {
            throw unsuitable("the ingest_gc schema is at version %s, newer than this jar's %s: use a newer ingest-gc"
                    .formatted(version, LATEST));
        }
        return version;
    }

    private static DatabaseException unsuitable(String why) {
        return new DatabaseException(Fault.UNSUITABLE, why);
    }

    static String read(String file) {
        try (InputStream in = Objects.requireNonNull(Migrations.class.getResourceAsStream("/sql/" + file))) {
            return new String(in.readAllBytes(), UTF_8);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
