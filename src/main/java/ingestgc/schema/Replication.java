package ingestgc.schema;

import ingestgc.db.DatabaseException;
import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import java.util.List;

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

    private Replication() {}

    /**
     * A row that we write on a subscriber can collide with one that arrives later. That stops the subscription, and the
     * publisher then keeps its WAL for ever. Before version 14, only the view has a subscription's oid for every role.
     */
    public static void refuseOnSubscriber(SqlExecutor db) {
        Sql.of("""
                select subname::text from pg_subscription join pg_stat_subscription using (subname)
                where subenabled and subdbid = (select oid from pg_database where datname = current_database())
                  and exists (
                      select from pg_subscription_rel join pg_class c on c.oid = srrelid
                      join pg_namespace s on s.oid = relnamespace
                      where srsubid = subid
                        and (nspname = 'ingest_gc' or (nspname = 'public' and relname = any({tables}::name[]))))
                """)
                .with("tables", List.of("organization", "namespace", "ingest_job", "document"))
                .first(db, String.class)
                .ifPresent(name -> {
                    throw DatabaseException.unsuitable(
                            "this database subscribes to another, through the subscription " + name
                                    + ", and a write here could stop that: run the command on the publisher."
                                    + " Only `ingest-gc migrate` works here,"
                                    + " until the subscription is disabled or dropped");
                });
    }

    /** The subscribers must be migrated before their publisher, and only a person can see to that. */
    static void refuseAutomaticMigration(SqlExecutor db, SchemaState schema) {
        PUBLICATIONS.first(db, String.class).ifPresent(name -> {
            throw DatabaseException.unsuitable("the publication " + name
                    + " covers the schema ingest_gc, and changing that stops any subscriber that is behind:"
                    + " first run `ingest-gc migrate` on each subscriber, or narrow the publication,"
                    + " and then run it here");
        });
        if (new Subscriber(db, schema).isFilledBySubscription()) {
            throw DatabaseException.unsuitable("this database subscribes to another, so it is a clone:"
                    + " only `ingest-gc migrate` creates or upgrades the schema ingest_gc in it");
        }
    }

    /** Logical replication copies rows, but not the sequence that numbered them. */
    static void advanceSequence(SqlExecutor tx) {
        Sql.of("""
                select setval(sequence, highest)
                from (select max(id) as highest from ingest_gc.delivery) rows,
                    pg_get_serial_sequence('ingest_gc.delivery', 'id') sequence
                where highest > coalesce(pg_sequence_last_value(sequence::regclass), 0)
                """).run(tx);
    }
}
