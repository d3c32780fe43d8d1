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
 * Migrates the {@code ingest_gc} schema on a logical replication subscriber, which must be upgraded before its
 * publisher. This class also cleans up when the subscriber takes over as the production database.
 *
 * <p>Until the publisher is upgraded, it sends rows in the old format, and the subscription fails if their table,
 * column or key is missing. Any table or column that a migration drops is therefore recreated empty, and kept until the
 * publisher has been upgraded too. Such columns are marked with the SQL comment {@code retired}.
 *
 * <p>When a new table joins the subscription, PostgreSQL copies the publisher's rows into it. That copy fails if the
 * table already has any of those rows. New tables are therefore left empty, and marked with the SQL comment
 * {@code awaits-copy}. Comments are used as markers because replication does not copy them.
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
     * Returns whether a logical replication subscription copies the {@code ingest_gc} tables into this database, or may
     * do so later. If those tables are missing or have no data yet, the method looks for a subscription to Agentset's
     * job table instead, because the tables may be added to that subscription.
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
     * Runs {@code migrations} on a logical replication subscriber without breaking its subscription. Tables and columns
     * that the migrations drop are recreated, because the publisher still sends data for them. New tables are left
     * empty, so that the publisher's rows can be copied into them. The method first removes whatever the previous
     * upgrade left behind for these purposes and is no longer needed.
     */
    void migrate(List<Runnable> migrations) {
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
     * Throws an exception if this logical replication subscriber is still waiting for the publisher's rows in tables
     * that an upgrade created empty. This prevents the subscriber from taking over as the production database with data
     * missing. Only tables with the SQL comment {@code awaits-copy} are checked, so an operator can accept the loss of
     * the rows by removing that comment.
     */
    void requireAllRows() {
        boolean upgraded = publisherIsUpgraded();
        List<NewTable> awaited = tablesAwaitingCopy();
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
     * Removes what earlier upgrades left in this database to keep logical replication working. The method drops the
     * obsolete tables and columns to which an older publisher still sent data, and removes the {@code awaits-copy}
     * comments that mark new tables. Call it only when no subscription replicates into this database any more.
     */
    void dropLeftovers() {
        dropRetired();
        tablesAwaitingCopy().forEach(table -> mark(table.name(), null));
    }

    /**
     * Returns whether the logical replication publisher has reached the schema version that this subscriber had before
     * the current migration. The publisher's upgrade inserts a row into {@code ingest_gc.migration}, and this method
     * checks whether that row has been replicated. Changes are replicated in commit order, so no data in the older
     * format arrives after that row.
     */
    private boolean publisherIsUpgraded() {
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
