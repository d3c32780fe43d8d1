package ingestgc.host;

import static java.util.stream.Collectors.joining;

import ingestgc.db.Transaction;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** The tables, columns and privileges that we need. Column grants suffice; {@code sql/role.sql} gives just these. */
final class Grants {
    /** A dry run needs only {@code read}. Every table with {@code update} columns is also locked. */
    private record Need(String table, List<String> read, List<String> readToSend, List<String> update) {}

    private static final String JOBS = "ingest_job";
    private static final List<Need> NEEDS = List.of(
            new Need(
                    "organization",
                    List.of("id", "status", "totalIngestJobs", "webhookEnabled"),
                    List.of(),
                    List.of("totalIngestJobs")),
            new Need(
                    "namespace",
                    List.of("id", "organizationId", "status", "totalIngestJobs"),
                    List.of(),
                    List.of("totalIngestJobs", "updatedAt")),
            new Need(
                    JOBS,
                    List.of("id", "namespaceId", "status", "updatedAt"),
                    List.of("name", "error", "createdAt"),
                    List.of()),
            new Need("document", List.of("ingestJobId"), List.of(), List.of()),
            new Need(
                    "Webhook",
                    List.of("id", "organizationId", "triggers", "disabledAt"),
                    List.of("url", "secret"),
                    List.of()),
            new Need("NamespaceWebhook", List.of("namespaceId", "webhookId"), List.of(), List.of()));

    private record Table(
            String name,
            String role,
            List<String> columns,
            List<String> readable,
            List<String> writable,
            boolean deletable,
            boolean filtered) {}

    private Grants() {}

    static List<Finding> onHostTables(Transaction tx, boolean writing) {
        List<Table> tables = tx.list(
                """
                select c.relname, quote_ident(current_user) as role, array_agg(a.attname::text) as columns,
                       array_remove(array_agg(case when has_column_privilege(c.oid, a.attnum, 'select')
                                                   then a.attname::text end), null) as readable,
                       array_remove(array_agg(case when has_column_privilege(c.oid, a.attnum, 'update')
                                                   then a.attname::text end), null) as writable,
                       has_table_privilege(c.oid, 'delete') as deletable, row_security_active(c.oid) as filtered
                from pg_class c
                join pg_namespace s on s.oid = c.relnamespace and s.nspname = 'public'
                join pg_attribute a on a.attrelid = c.oid and a.attnum > 0 and not a.attisdropped
                where c.relname = any(?::name[]) and c.relkind in ('r', 'p')
                group by c.oid, c.relname
                """,
                row -> new Table(
                        row.text("relname"),
                        row.text("role"),
                        row.texts("columns"),
                        row.texts("readable"),
                        row.texts("writable"),
                        row.is("deletable"),
                        row.is("filtered")),
                (Object) NEEDS.stream().map(Need::table).toArray(String[]::new));
        List<Finding> findings = new ArrayList<>();
        for (Need need : NEEDS) {
            tables.stream()
                    .filter(table -> table.name().equals(need.table()))
                    .findFirst()
                    .ifPresentOrElse(
                            table -> compare(need, table, writing, findings),
                            () -> findings.add(missing("the table " + need.table())));
        }
        return findings;
    }

    private static void compare(Need need, Table table, boolean writing, List<Finding> findings) {
        List<String> read = Stream.concat(need.read().stream(), writing ? need.readToSend().stream() : Stream.empty())
                .toList();
        String absent = except(Stream.concat(read.stream(), need.update().stream()), table.columns());
        if (!absent.isEmpty()) {
            findings.add(missing("the column " + absent + " of " + need.table()));
            return;
        }
        List<String> lacking = new ArrayList<>();
        String unreadable = except(read.stream(), table.readable());
        if (!unreadable.isEmpty()) {
            lacking.add("select (" + unreadable + ")");
        }
        String unwritable = except(need.update().stream(), table.writable());
        if (writing && !unwritable.isEmpty()) {
            lacking.add("update (" + unwritable + ")");
        }
        if (writing && need.table().equals(JOBS)) {
            // No job is ever updated, but FOR UPDATE asks for UPDATE on some column.
            if (table.writable().isEmpty()) {
                lacking.add("update (\"updatedAt\")");
            }
            if (!table.deletable()) {
                lacking.add("delete");
            }
        }
        if (!lacking.isEmpty()) {
            findings.add(grant(String.join(", ", lacking) + " on public.\"" + need.table() + "\"", table.role()));
        }
        if (table.filtered()) {
            findings.add(new Finding(
                    "row-level security",
                    "row-level security on " + need.table() + " could hide rows from " + table.role(),
                    "alter role " + table.role() + " bypassrls;"));
        }
    }

    /** The host's schema must be usable. To write, so must ours, or the role must be able to create it. */
    static List<Finding> onSchemas(Transaction tx, boolean writing) {
        return tx.list(
                """
                with ours as (select oid from pg_namespace where nspname = 'ingest_gc'),
                     lacking (privilege, writing) as (
                    select 'usage on schema ' || nspname, nspname = 'ingest_gc' from pg_namespace
                    where nspname in ('public', 'ingest_gc') and not has_schema_privilege(oid, 'usage')
                    union all
                    select 'create on schema ingest_gc', true from ours
                    where not has_schema_privilege(oid, 'create')
                      and not exists (select from pg_class where relnamespace = ours.oid)
                    union
                    select 'select, insert, update, delete on all tables in schema ingest_gc', true
                    from ours join pg_class c on c.relnamespace = ours.oid and c.relkind = 'r',
                         unnest(array['select', 'insert', 'update', 'delete']) privilege
                    where not has_table_privilege(c.oid, privilege)
                    union all
                    select null, true
                    where not exists (select from ours) and not has_database_privilege(current_database(), 'create'))
                select privilege, quote_ident(current_user) as role from lacking where ? or not writing
                order by privilege desc
                """,
                row -> {
                    String role = row.text("role");
                    return row.optionalText("privilege")
                            .map(privilege -> grant(privilege, role))
                            .orElse(new Finding(
                                    "grants",
                                    role + " may not create the schema ingest_gc",
                                    "create schema ingest_gc authorization " + role + ";"));
                },
                writing);
    }

    private static String except(Stream<String> wanted, List<String> present) {
        return wanted.distinct()
                .filter(column -> !present.contains(column))
                .map(column -> '"' + column + '"')
                .collect(joining(", "));
    }

    private static Finding grant(String privilege, String role) {
        return new Finding("grants", role + " lacks " + privilege, "grant " + privilege + " to " + role + ";");
    }

    private static Finding missing(String what) {
        return new Finding(
                "schema",
                what + " is missing",
                "-- Point DATABASE_URL at Agentset's database, with Agentset's migrations applied.");
    }
}
