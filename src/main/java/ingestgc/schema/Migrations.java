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

/** Creates and upgrades our schema, {@code ingest_gc}, from the files in {@code sql/}. */
public final class Migrations {
    /** A file's place in this list is its version. A released file never changes. */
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
     * The tables and columns that a migration drops or gives a new type, by its version. The server refuses that while
     * anything else depends on them. A test checks this against the files.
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

    /** The key is "ingestgc" in ASCII. The lock ends with the transaction, so it is safe through a pooler. */
    private static final Sql LOCK = Sql.of("set local lock_timeout = 0")
            .then(Sql.of("select 1 from pg_advisory_xact_lock(x'696e676573746763'::bigint)"))
            .then(Sql.of("set local lock_timeout = '1s'"));

    /**
     * Gives new tables to the schema's owner. If an administrator ran the migration, the scheduled role could not use
     * them otherwise.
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

    /** Upgrades the schema on the way to other work, and creates it if asked to. Returns whether it exists. */
    public static boolean upgrade(Database db, boolean create) {
        SchemaState schema = SchemaState.of(db);
        boolean present = create || schema.status() != SchemaState.Status.ABSENT;
        if (present && isPending(db, schema)) {
            apply(db, false);
        }
        return present;
    }

    /** Whether a migration is due. It refuses one that cannot succeed, or that only {@code migrate} may apply. */
    public static boolean isPending(SqlExecutor db, SchemaState schema) {
        if (schema.version() < LATEST) {
            Replication.refuseAutomaticMigration(db, schema);
            UpgradeObstacles.refuse(db, schema);
        }
        return schema.version() < LATEST;
    }

    /**
     * Applies what is missing, all or nothing, and returns the version that it found.
     *
     * @param adopting whether this database is becoming the real one, so that it needs the schema's first rows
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
            UpgradeObstacles.refuse(tx, schema);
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

    /** All locks come before any work, so that a try which has to give way has written nothing. */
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

    /** Creates all tables in a transaction that is going to be rolled back. */
    public static void create(SqlExecutor tx) {
        LOCK.run(tx);
        createSchema(tx);
        pending(tx, SchemaState.readEvenIfUnseeded(tx)).forEach(Runnable::run);
    }

    /** "If not exists" would ask for CREATE on the database even when an administrator made the schema. */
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
     * Up to version 3 no address was stored. An upgrade adopts this one, unless the database is known to be a clone.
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
