package ingestgc.schema;

import ingestgc.db.DatabaseException;
import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import java.util.List;
import org.jooq.impl.DSL;

/** What logical replication demands of a migration, on a publisher and on a subscriber. */
final class Replication {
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

    private Replication() {}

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

    /** A subscription starts each new table with a copy of the publisher's, which fails for ever on a duplicate row. */
    static void leavingNewTablesEmpty(SqlExecutor tx, Runnable migration) {
        List<String> before = Sql.of("select oid::text " + TABLES).list(tx, String.class);
        migration.run();
        Sql.of("select relname::text " + TABLES + " and oid::text <> all({before})")
                .with("before", before)
                .list(tx, String.class)
                .forEach(table -> Sql.of("delete from {table}")
                        .with("table", DSL.name("ingest_gc", table))
                        .run(tx));
    }

    /** Logical replication copies rows, but not the sequences that numbered them. */
    static void advanceSequences(SqlExecutor tx) {
        for (String table : List.of("delivery", "owed")) {
            Sql.of("""
                    select setval(sequence, highest)
                    from (select max(id) as highest from {table}) rows, pg_get_serial_sequence({name}, 'id') sequence
                    where highest > coalesce(pg_sequence_last_value(sequence::regclass), 0)
                    """)
                    .with("table", DSL.name("ingest_gc", table))
                    .with("name", "ingest_gc." + table)
                    .run(tx);
        }
    }
}
