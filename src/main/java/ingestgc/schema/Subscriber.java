package ingestgc.schema;

import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toSet;
import static org.jooq.impl.DSL.inline;

import ingestgc.db.DatabaseException;
import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jooq.Name;
import org.jooq.impl.DSL;
import org.jspecify.annotations.Nullable;

/**
 * Upgrades the {@code ingest_gc} schema on a logical replication subscriber without breaking replication. The
 * subscriber must be upgraded before its publisher. An ordinary migration would cause two problems:
 *
 * <ul>
 *   <li>The publisher still sends rows in the old format. Replication fails if the subscriber lacks an old table,
 *       column or key. This class therefore recreates dropped tables and columns, without their data. They are kept
 *       until the publisher is upgraded too.
 *   <li>PostgreSQL copies the publisher's rows into each table that joins the subscription. The copy fails if the table
 *       already has one of those rows. This class therefore leaves new tables empty.
 * </ul>
 *
 * <p>Recreated columns get the SQL comment {@code retired}, and new tables get {@code awaits-copy}. Comments serve as
 * markers because they are not replicated. When the subscriber becomes the production database, this class removes the
 * markers and the recreated tables and columns.
 *
 * @param schema the state of the schema before the migration
 */
record Subscriber(SqlExecutor tx, SchemaState schema) {
    private static final String RETIRED = "retired";

    private static final String AWAITS_COPY = "awaits-copy";

    private static final Sql OUR_TABLES =
            Sql.of("(select oid, relname::text from pg_class where relnamespace = 'ingest_gc'::regnamespace"
                    + " and relkind = 'r') ours");

    private record Column(String tableName, String name, String type, boolean inKey) {
        List<String> identity() {
            return List.of(tableName, name);
        }
    }

    private record NewTable(String name, boolean copied) {}

    /**
     * Returns whether this database receives its {@code ingest_gc} data through logical replication, or is expected to.
     *
     * <p>A new subscriber may have no {@code ingest_gc} data yet. In that case, the result is true if Agentset's job
     * table is replicated into this database. An operator may later extend that subscription to the {@code ingest_gc}
     * schema.
     */
    boolean isFilledBySubscription() {
        boolean hasOurRows = schema.status() != SchemaState.Status.ABSENT && schema.seeded();
        return Sql.of("""
                select exists (select from pg_subscription_rel r join pg_class c on c.oid = r.srrelid
                               join pg_namespace s on s.oid = c.relnamespace where nspname || '.' || relname = {table})
                """)
                .with("table", hasOurRows ? "ingest_gc.migration" : "public.ingest_job")
                .one(tx, Boolean.class);
    }

    /**
     * Runs {@code migrations} on a logical replication subscriber without breaking its subscription. Dropped tables and
     * columns are recreated, because the publisher still sends data for them. New tables are left empty, so that the
     * publisher's rows can be copied into them.
     */
    void migrate(List<Runnable> migrations) {
        // Clean up after the previous upgrade. Drop the obsolete tables and columns if the publisher no longer uses
        // them, and unmark the new tables that have received the publisher's rows.
        if (publisherIsUpgraded()) {
            dropRetired();
        }
        tablesAwaitingCopy().stream().filter(NewTable::copied).forEach(table -> mark(table.name(), null));

        List<String> before =
                Sql.of("select oid::text from {ours}").with("ours", OUR_TABLES).list(tx, String.class);
        Map<List<String>, Column> dropped = new LinkedHashMap<>();
        for (Runnable migration : migrations) {
            columns().forEach(column -> dropped.putIfAbsent(column.identity(), column));
            migration.run();
        }
        for (String table : Sql.of("select relname from {ours} where oid::text <> all({before})")
                .with("ours", OUR_TABLES)
                .with("before", before)
                .list(tx, String.class)) {
            Sql.of("delete from {table} where true").with("table", name(table)).run(tx);
            // Mark the table as waiting for the publisher's rows only if this database already has ingest_gc data.
            // Otherwise the publisher may not have the ingest_gc schema at all.
            if (schema.seeded() && schema.version() > 0) {
                mark(table, AWAITS_COPY);
            }
        }
        List<Column> kept = columns();
        kept.forEach(column -> dropped.remove(column.identity()));
        Set<String> keptTables = kept.stream().map(Column::tableName).collect(toSet());
        dropped.values().stream()
                .collect(groupingBy(Column::tableName))
                .forEach((table, columns) -> retire(table, columns, keptTables.contains(table)));
    }

    private void retire(String table, List<Column> columns, boolean tableExists) {
        Sql.of("create table if not exists {table} ()")
                .with("table", name(table))
                .run(tx);
        for (Column column : columns) {
            Sql.of("alter table {table} add {column} {type}; comment on column {table}.{column} is {retired}")
                    .with("table", name(table))
                    .with("column", DSL.name(column.name()))
                    .with("type", DSL.raw(column.type()))
                    .with("retired", inline(RETIRED))
                    .run(tx);
        }
        List<Name> key = columns.stream()
                .filter(Column::inKey)
                .map(column -> DSL.name(column.name()))
                .toList();
        if (!tableExists && !key.isEmpty()) {
            Sql.of("alter table {table} add primary key ({key})")
                    .with("table", name(table))
                    .with("key", DSL.list(key))
                    .run(tx);
        }
    }

    /**
     * Throws an exception if this logical replication subscriber still lacks some of its publisher's rows. The check
     * stops an incomplete subscriber from becoming the production database.
     *
     * <p>A schema upgrade on a subscriber leaves new tables empty, and replication must fill them later. Those tables
     * have the SQL comment {@code awaits-copy}, and only they are checked. An operator can remove the comment to accept
     * the loss of the rows.
     */
    void requireAllRows() {
        List<NewTable> awaited = tablesAwaitingCopy();
        if (awaited.isEmpty()) {
            return;
        }
        boolean upgraded = publisherIsUpgraded();
        List<String> missing = awaited.stream()
                .filter(table -> !table.copied() && (!upgraded || isEmpty(table.name())))
                .map(NewTable::name)
                .toList();
        // A dropped subscription leaves no record of which tables it copied. However, refreshing a subscription copies
        // all new tables, so if any of them has a row, the empty ones were copied too.
        if (!missing.isEmpty() && (missing.size() == awaited.size() || isFilledBySubscription())) {
            throw lacksRows(missing, upgraded);
        }
    }

    private static DatabaseException lacksRows(List<String> tables, boolean publisherIsUpgraded) {
        String unmark = tables.stream()
                .map(table -> "comment on table ingest_gc." + table + " is null")
                .collect(joining("; "));
        return DatabaseException.unsuitable("this database was upgraded as a subscriber, but "
                + (publisherIsUpgraded ? "" : "its publisher was not, so ")
                + "there is no evidence that its new tables (" + String.join(", ", tables) + ") were copied: "
                + (publisherIsUpgraded ? "" : "run `ingest-gc migrate` on the publisher, ")
                + "enable the subscription, run `alter subscription NAME refresh publication`, wait until"
                + " the tables are copied, and disable the subscription again. Alternatively, dump the"
                + " schema ingest_gc on the publisher and restore it here. If the publisher is gone,"
                + " restore that schema from a backup, or accept the loss of the missing rows, which can"
                + " include the history, the undo copies and unsent webhooks: run `" + unmark
                + "`, and then `ingest-gc migrate --adopt`");
    }

    /**
     * Cleans up the {@code ingest_gc} schema of a former logical replication subscriber. Call this method only after
     * replication into the database has ended.
     *
     * <p>An upgrade on a subscriber keeps obsolete tables and columns, because the publisher may still send data for
     * them. The upgrade also marks new, empty tables with the SQL comment {@code awaits-copy}. This method drops the
     * obsolete tables and columns, and removes the comments.
     */
    void dropLeftovers() {
        dropRetired();
        tablesAwaitingCopy().forEach(table -> mark(table.name(), null));
    }

    /**
     * Returns whether the logical replication publisher has caught up with this subscriber's last completed schema
     * upgrade. If so, the publisher no longer sends data for the tables and columns that the upgrade made obsolete.
     */
    private boolean publisherIsUpgraded() {
        // The publisher's upgrade inserts a row into ingest_gc.migration. Changes are replicated in commit order, so
        // all data from before that upgrade arrives before the row.
        return schema.version() > 0
                && Sql.of("select 1 from ingest_gc.migration where version >= {version}")
                                .with("version", schema.version())
                                .run(tx)
                        > 0;
    }

    private void dropRetired() {
        Sql.of("""
                select case when bool_and(retired) then format('drop table ingest_gc.%I', relname)
                            else format('alter table ingest_gc.%I %s', relname,
                                        string_agg(format('drop %I', attname), ', ') filter (where retired)) end
                from {ours} join pg_attribute on attrelid = ours.oid and attnum > 0 and not attisdropped,
                     coalesce(lower(col_description(ours.oid, attnum)) ^@ {retired}, false) retired
                group by relname having bool_or(retired)
                """)
                .with("ours", OUR_TABLES)
                .with("retired", RETIRED)
                .list(tx, String.class)
                .forEach(drop -> Sql.of(DSL.raw(drop)).run(tx));
    }

    private List<NewTable> tablesAwaitingCopy() {
        return Sql.of("""
                select relname as name,
                       exists (select from pg_subscription_rel
                               where srrelid = ours.oid and srsubstate in ('s', 'r')) as copied
                from {ours} where obj_description(oid, 'pg_class') = {mark} order by 1
                """).with("ours", OUR_TABLES).with("mark", AWAITS_COPY).list(tx, NewTable.class);
    }

    private void mark(String table, @Nullable String comment) {
        Sql.of("comment on table {table} is {comment}")
                .with("table", name(table))
                .with("comment", inline(comment))
                .run(tx);
    }

    private boolean isEmpty(String table) {
        return Sql.of("select 1 from {table} limit 1")
                        .with("table", name(table))
                        .run(tx)
                == 0;
    }

    private List<Column> columns() {
        return Sql.of("""
                select relname as table_name, attname::text as name, format_type(atttypid, atttypmod) as type,
                       exists (select from pg_index
                               where indrelid = attrelid and indisprimary and attnum = any(indkey)) as in_key
                from {ours} join pg_attribute on attrelid = ours.oid where attnum > 0 and not attisdropped
                """).with("ours", OUR_TABLES).list(tx, Column.class);
    }

    private static Name name(String table) {
        return DSL.name("ingest_gc", table);
    }
}
