package ingestgc.schema;

import static org.jooq.impl.DSL.inline;

import ingestgc.db.DatabaseException;
import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.jooq.impl.DSL;

/** What logical replication demands of us, on a publisher and on a subscriber. */
public final class Replication {
    /** Only PostgreSQL 15 and later can publish a schema, and its description is the one way to ask on all versions. */
    private static final Sql PUBLICATIONS = Sql.of("""
            select pubname::text from pg_publication p where puballtables
            or pubname in (select pubname from pg_publication_tables where schemaname = 'ingest_gc') or exists (
                select from pg_depend d, pg_identify_object(d.classid, d.objid, 0) object
                where d.refobjid = (select oid from pg_namespace where nspname = 'ingest_gc')
                  and object.type = 'publication namespace' and object.identity like '% ' || quote_ident(pubname))
            """);

    private static final String TABLES =
            "from pg_class where relnamespace = 'ingest_gc'::regnamespace and relkind = 'r'";

    /** The comment on a table or column that exists only for the rows of a publisher that has not been upgraded yet. */
    private static final String RETIRED = "Retired. The first migrate after the publisher was upgraded drops it.";

    private record Column(String tableName, String name, String type) {}

    private Replication() {}

    /**
     * A row that we write on a subscriber can collide with one that arrives later. That stops the subscription, and the
     * publisher then keeps its WAL for ever. Before version 14, only the view has a subscription's oid for every role.
     */
    public static void refuseOnSubscriber(SqlExecutor db) {
        Sql.of("""
                select subname::text from pg_subscription join pg_stat_subscription using (subname)
                where subenabled and subdbid = (select oid from pg_database where datname = current_database()) and exists (
                    select from pg_subscription_rel join pg_class c on c.oid = srrelid join pg_namespace s on s.oid = relnamespace
                    where srsubid = subid and (nspname = 'ingest_gc' or (nspname = 'public' and relname = any({tables}::name[]))))
                """)
                .with("tables", List.of("organization", "namespace", "ingest_job", "document"))
                .first(db, String.class)
                .ifPresent(name -> {
                    throw DatabaseException.unsuitable(
                            "this database subscribes to another, through the subscription " + name
                                    + ", and a write here could stop that: run the command on the publisher."
                                    + " Only `ingest-gc migrate` works here, until the subscription is disabled or dropped");
                });
    }

    /** The subscribers must be migrated before their publisher, and only a person can see to that. */
    static void refuseAutomaticMigration(SqlExecutor db, SchemaState schema) {
        PUBLICATIONS.first(db, String.class).ifPresent(name -> {
            throw DatabaseException.unsuitable(
                    "the publication " + name
                            + " covers the schema ingest_gc, and changing that stops any subscriber that is behind:"
                            + " first run `ingest-gc migrate` on each subscriber, or narrow the publication, and then run it here");
        });
        if (fillsOurTables(db, schema)) {
            throw DatabaseException.unsuitable("this database subscribes to another, so it is a clone:"
                    + " only `ingest-gc migrate` creates or upgrades the schema ingest_gc in it");
        }
    }

    /** Whether a subscription copies our tables here, or copies Agentset's and may take ours once they exist. */
    static boolean fillsOurTables(SqlExecutor db, SchemaState schema) {
        return Sql.of("""
                select exists (select from pg_subscription_rel r join pg_class c on c.oid = r.srrelid
                               join pg_namespace s on s.oid = c.relnamespace where nspname || '.' || relname = {table})
                """)
                .with(
                        "table",
                        schema.status() != SchemaState.Status.ABSENT && schema.seeded()
                                ? "ingest_gc.migration"
                                : "public.ingest_job")
                .one(db, Boolean.class);
    }

    /**
     * Applies migrations on a subscriber. A subscription starts each new table with a copy of the publisher's, which fails
     * for ever on a duplicate row, so those are left empty. It also fails on a row whose table or column is missing, so
     * whatever a migration drops is put back, empty, until the publisher has been upgraded too.
     */
    static void migrateSubscriber(SqlExecutor tx, List<Runnable> migrations) {
        List<String> before = Sql.of("select oid::text " + TABLES).list(tx, String.class);
        Set<Column> dropped = new LinkedHashSet<>();
        for (Runnable migration : migrations) {
            dropped.addAll(columns(tx));
            migration.run();
        }
        Sql.of("select relname::text " + TABLES + " and oid::text <> all({before})")
                .with("before", before)
                .list(tx, String.class)
                .forEach(table -> Sql.of("delete from {table} where true")
                        .with("table", DSL.name("ingest_gc", table))
                        .run(tx));
        columns(tx).forEach(dropped::remove);
        for (Column column : dropped) {
            Sql.of("""
                    create table if not exists {table} ();
                    alter table {table} add {column} {type};
                    comment on column {table}.{column} is {retired}""")
                    .with("table", DSL.name("ingest_gc", column.tableName()))
                    .with("column", DSL.name(column.name()))
                    .with("type", DSL.raw(column.type()))
                    .with("retired", inline(RETIRED))
                    .run(tx);
        }
    }

    private static List<Column> columns(SqlExecutor tx) {
        return Sql.of(
                        "select relname::text as table_name, attname::text as name, format_type(atttypid, atttypmod) as type"
                                + " from (select oid, relname " + TABLES + ") ours join pg_attribute on attrelid = oid"
                                + " where attnum > 0 and not attisdropped")
                .list(tx, Column.class);
    }

    /** Drops what {@link #migrateSubscriber} put back. */
    static void dropRetired(SqlExecutor tx) {
        Sql.of("""
                select case when bool_and(retired) then format('drop table %s', tab)
                            else format('alter table %s %s', tab, string_agg(format('drop %I', attname), ', ') filter (where retired)) end
                from (select oid::regclass as tab {tables}) ours join pg_attribute on attrelid = tab and attnum > 0 and not attisdropped,
                     coalesce(col_description(tab, attnum) = {retired}, false) retired
                group by tab having bool_or(retired)
                """)
                .with("tables", Sql.of(TABLES))
                .with("retired", RETIRED)
                .list(tx, String.class)
                .forEach(drop -> Sql.of(DSL.raw(drop)).run(tx));
    }

    /** Whether the publisher's record of this schema's version has arrived, which follows its last row of an older shape. */
    static boolean publisherIsUpgraded(SqlExecutor tx, SchemaState schema) {
        return schema.version() > 0
                && Sql.of("select 1 from ingest_gc.migration where version >= {version}")
                                .with("version", schema.version())
                                .run(tx)
                        > 0;
    }

    /** Logical replication copies rows, but not the sequence that numbered them. */
    static void advanceSequence(SqlExecutor tx) {
        Sql.of("""
                select setval(sequence, highest)
                from (select max(id) as highest from ingest_gc.delivery) rows, pg_get_serial_sequence('ingest_gc.delivery', 'id') sequence
                where highest > coalesce(pg_sequence_last_value(sequence::regclass), 0)
                """).run(tx);
    }
}
