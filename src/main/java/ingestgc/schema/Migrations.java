package ingestgc.schema;

import static org.jooq.impl.DSL.inline;

import ingestgc.connect.ConnectionSettings;
import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.ErrorKind;
import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import ingestgc.db.TransactionProfile;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.jooq.impl.DSL;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Creates and upgrades the {@code ingest_gc} schema by running the numbered migration files in {@code sql/}. */
public final class Migrations {
    /**
     * The migration files, in the order in which they are applied. A file's position in the list, counting from 1, is
     * the schema version that it produces. A file must not be changed after it has been released.
     */
    static final List<String> FILES = List.of(
            "001-runs.sql",
            "002-webhooks.sql",
            "003-undo.sql",
            "004-guards.sql",
            "005-handover.sql",
            "006-audit.sql",
            "007-schedule.sql",
            "008-collected-job.sql",
            "009-outbox.sql",
            "010-stored-settings.sql",
            "011-causes.sql",
            "012-skips-and-restores.sql",
            "013-settings-rules.sql");

    /**
     * The tables and columns that each migration drops, and the columns whose type it changes, keyed by schema version.
     * PostgreSQL refuses such a change while another object, such as a view, depends on the table or column.
     * {@link UpgradeObstacles} uses this map to find those objects in advance. A test verifies the map against the
     * migration files.
     */
    static final Map<Integer, List<String>> REPLACED = Map.of(
            3, List.of("batch.namespace_id", "batch.job_ids"),
            4, List.of("hold"),
            7,
                    List.of(
                            "action.arguments",
                            "collected.external_ids",
                            "copy.fields",
                            "event.body",
                            "owed.name",
                            "owed.error",
                            "rejected.error"),
            8, List.of("collected", "copy", "restored"),
            9, List.of("owed", "endpoint.concurrency", "run.narrowed"));

    public static final int LATEST = FILES.size();

    private static final Logger LOG = LoggerFactory.getLogger(Migrations.class);

    /**
     * The statements that take the advisory lock that prevents concurrent migrations. The lock's key is "ingestgc" in
     * ASCII. The lock is released when the transaction ends, so it is safe to use through a connection pooler.
     */
    private static final Sql LOCK = Sql.of("set local lock_timeout = 0")
            .then(Sql.of("select 1 from pg_advisory_xact_lock(x'696e676573746763'::bigint)"))
            .then(Sql.of("set local lock_timeout = '1s'"));

    /**
     * The statement that transfers ownership of newly created tables to the owner of the {@code ingest_gc} schema. If
     * an administrator runs a migration, the new tables belong to the administrator's role, and ingest-gc's usual role
     * could not use them without this transfer.
     */
    private static final Sql TRANSFER_OWNERSHIP = Sql.of("""
            do $$ declare made record; begin
                for made in select c.oid::regclass as name, nspowner::regrole as owner
                            from pg_namespace s join pg_class c on relnamespace = s.oid
                            where nspname = 'ingest_gc' and relkind = 'r' and relowner <> nspowner
                                and pg_has_role(nspowner, 'usage')
                              and relowner = (select oid from pg_roles where rolname = current_user)
                loop execute format('alter table %s owner to %s', made.name, made.owner); end loop;
            end $$""");

    private static final Sql SEED = Sql.of("insert into ingest_gc.migration (version)"
                    + " select generate_series(1, {latest}) on conflict do nothing")
            .with("latest", LATEST)
            .then(Sql.of("insert into ingest_gc.lease default values on conflict do nothing"));

    private Migrations() {}

    /**
     * Upgrades the {@code ingest_gc} schema if it is out of date, before a command does its own work. A missing schema
     * is created only if {@code create} is true. Returns whether the schema exists afterwards.
     */
    public static boolean upgrade(Database db, boolean create) {
        SchemaState schema = SchemaState.of(db);
        boolean present = create || schema.status() != SchemaState.Status.ABSENT;
        if (present && isPending(db, schema)) {
            apply(db, false);
        }
        return present;
    }

    /**
     * Returns whether the {@code ingest_gc} schema is older than the latest version and so needs to be migrated.
     *
     * @throws DatabaseException if a migration is needed but would fail, or if the database uses logical replication
     *     and an operator must therefore run {@code ingest-gc migrate}
     */
    public static boolean isPending(SqlExecutor db, SchemaState schema) {
        if (schema.version() < LATEST) {
            Replication.refuseAutomaticMigration(db, schema);
            UpgradeObstacles.requireNone(db, schema);
        }
        return schema.version() < LATEST;
    }

    /**
     * Applies all pending migrations in a single transaction, and returns the schema's previous version.
     *
     * @param adopting whether the operator is making this the production database with {@code migrate --adopt}. Such a
     *     database may have empty {@code ingest_gc} tables, for example after a schema-only restore. If true, any
     *     missing rows of the {@code migration} and {@code lease} tables are inserted.
     */
    public static int apply(Database db, boolean adopting) {
        int found = db.recovery().call(() -> {
            try {
                return db.pool()
                        .transaction(
                                TransactionProfile.MIGRATION,
                                tx -> apply(tx, db.pool().settings(), adopting));
            } catch (DatabaseException e) {
                throw e.kind() == ErrorKind.CONTENTION
                        ? UpgradeObstacles.namingBlockers(db.pool().withoutRetries(), e)
                        : e;
            }
        });
        db.clearCachedFacts();
        if (found < LATEST) {
            LOG.info("migrated the ingest_gc schema from version {} to {}", found, LATEST);
        }
        return found;
    }

    private static int apply(SqlExecutor tx, ConnectionSettings connection, boolean adopting) {
        LOCK.run(tx);
        createSchema(tx);
        SchemaState schema = SchemaState.readEvenIfUnseeded(tx);
        if (schema.version() == 0) {
            schema.requireSeeded();
        }
        if (schema.version() < LATEST) {
            UpgradeObstacles.requireNone(tx, schema);
            lockTables(tx, schema);
        }
        List<Runnable> pending = pending(tx, schema);
        Subscriber subscriber = new Subscriber(tx, schema);

        if (!adopting && subscriber.isFilledBySubscription()) {
            subscriber.migrate(pending);
        } else {
            if (!adopting) {
                schema.requireSeeded();
            }
            subscriber.requireAllRows();
            subscriber.dropLeftovers();
            pending.forEach(Runnable::run);
            SEED.run(tx);
            rememberIdentity(tx, connection, schema.version());
        }
        TRANSFER_OWNERSHIP.run(tx);
        BackupAccess.grant(tx);
        return schema.version();
    }

    /**
     * Locks all existing tables of the {@code ingest_gc} schema. The locks are taken before any migration runs, so that
     * an attempt that times out waiting for a lock has not yet written anything.
     */
    private static void lockTables(SqlExecutor tx, SchemaState schema) {
        if (!schema.tables().isEmpty()) {
            Sql.of("lock table {tables}")
                    .with(
                            "tables",
                            DSL.list(schema.tables().stream()
                                    .sorted()
                                    .map(table -> DSL.name("ingest_gc", table))
                                    .toList()))
                    .run(tx);
        }
    }

    private static List<Runnable> pending(SqlExecutor tx, SchemaState schema) {
        return IntStream.rangeClosed(schema.version() + 1, LATEST)
                .<Runnable>mapToObj(version -> () -> runFile(tx, version))
                .toList();
    }

    /**
     * Creates the {@code ingest_gc} schema and its tables in a transaction that the caller must roll back. This lets
     * {@code ingest-gc doctor} test the SQL that deletes jobs before the schema has been installed.
     */
    public static void create(SqlExecutor tx) {
        LOCK.run(tx);
        createSchema(tx);
        pending(tx, SchemaState.readEvenIfUnseeded(tx)).forEach(Runnable::run);
    }

    /**
     * Creates the {@code ingest_gc} schema if it does not exist. {@code CREATE SCHEMA IF NOT EXISTS} is not used,
     * because it requires the CREATE privilege on the database even if an administrator has already created the schema.
     */
    private static void createSchema(SqlExecutor tx) {
        if (Sql.of("select 1 from pg_namespace where nspname = 'ingest_gc'").run(tx) == 0) {
            Sql.of("create schema ingest_gc").run(tx);
        }
    }

    private static void runFile(SqlExecutor tx, int version) {
        Sql.of(DSL.raw(read(FILES.get(version - 1))))
                .then(Sql.of("comment on table ingest_gc.migration is {format}")
                        .with("format", inline("Format " + version)))
                .run(tx);
    }

    /**
     * Marks the current database as the production database, so that copies of it can be detected later. Does nothing
     * if the database is already known to be a copy.
     *
     * <p>Only a new schema, or an upgrade from version 3 or earlier, needs this step. In a schema that was already at
     * version 4 or later, the production database has been marked before.
     *
     * @param foundVersion the schema version before the migration, or 0 for a new schema
     */
    private static void rememberIdentity(SqlExecutor tx, ConnectionSettings connection, int foundVersion) {
        if (foundVersion <= 3 && !DatabaseIdentity.isClone(tx, connection, foundVersion)) {
            DatabaseIdentity.adopt(tx, connection);
        }
    }

    static String read(String file) {
        return Sql.textOf(file);
    }
}
