package ingestgc.schema;

import ingestgc.db.DatabaseException;
import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import java.util.List;

/**
 * Provides the checks and adjustments that are needed when the database is a publisher or a subscriber in logical
 * replication.
 */
public final class Replication {
    /**
     * A query for the names of the logical replication publications that cover the {@code ingest_gc} schema or any of
     * its tables. Publications of a whole schema are listed in {@code pg_publication_namespace}, but that catalog
     * exists only in PostgreSQL 15 and later. The query finds them through {@code pg_depend} instead, so that it also
     * works on older servers.
     */
    private static final Sql PUBLICATIONS = Sql.of("""
            select pubname::text from pg_publication p where puballtables
            or pubname in (select pubname from pg_publication_tables where schemaname = 'ingest_gc') or exists (
                select from pg_depend d, pg_identify_object(d.classid, d.objid, 0) object
                where d.refobjid = (select oid from pg_namespace where nspname = 'ingest_gc')
                  and object.type = 'publication namespace' and object.identity like '% ' || quote_ident(pubname))
            """);

    private Replication() {}

    /**
     * Throws an exception if an enabled logical replication subscription copies Agentset's tables or the
     * {@code ingest_gc} tables into this database. Writing to such a database is unsafe, because a local row can
     * conflict with a row that is replicated later. The conflict stops the subscription, and the publisher then retains
     * its WAL indefinitely.
     *
     * <p>The query takes the subscription's oid from {@code pg_stat_subscription}, because before PostgreSQL 14 not
     * every role can read it from {@code pg_subscription}.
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
                            "this database subscribes to another database through the subscription " + name
                                    + ", and a write here could stop replication: run the command on the publisher."
                                    + " Only `ingest-gc migrate` works here"
                                    + " until the subscription is disabled or dropped");
                });
    }

    /**
     * Prevents an automatic migration, by throwing an exception, if logical replication publishes the {@code ingest_gc}
     * schema or copies it into this database. Subscribers must be migrated before their publisher, so an operator has
     * to run {@code ingest-gc migrate} on each database in that order.
     */
    static void refuseAutomaticMigration(SqlExecutor db, SchemaState schema) {
        PUBLICATIONS.first(db, String.class).ifPresent(name -> {
            throw DatabaseException.unsuitable("the publication " + name
                    + " covers the schema ingest_gc, and migrating the schema would stop any subscriber that"
                    + " has an older version: first run `ingest-gc migrate` on each subscriber or remove the"
                    + " schema from the publication, and then run `ingest-gc migrate` here");
        });
        if (new Subscriber(db, schema).isFilledBySubscription()) {
            throw DatabaseException.unsuitable(
                    "this database subscribes to another database, so it is a clone and is not migrated"
                            + " automatically: run `ingest-gc migrate` to create or upgrade the schema ingest_gc");
        }
    }

    /**
     * Advances the sequence that generates webhook delivery ids to the highest id in use. Logical replication copies
     * rows but not sequence values, so a former subscriber would otherwise generate duplicate ids.
     */
    static void advanceSequence(SqlExecutor tx) {
        Sql.of("""
                select setval(sequence, highest)
                from (select max(id) as highest from ingest_gc.delivery) rows,
                    pg_get_serial_sequence('ingest_gc.delivery', 'id') sequence
                where highest > coalesce(pg_sequence_last_value(sequence::regclass), 0)
                """).run(tx);
    }
}
