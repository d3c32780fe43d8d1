package ingestgc.safety;

import static ingestgc.host.HostTables.DOCUMENT;
import static ingestgc.host.HostTables.JOB;
import static ingestgc.host.HostTables.NAMESPACE;
import static ingestgc.host.HostTables.ORGANIZATION;
import static ingestgc.host.HostTables.WEBHOOK;
import static ingestgc.host.HostTables.WEBHOOK_SCOPE;

import ingestgc.host.HostTables;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.jooq.Field;
import org.jooq.Table;
import org.jooq.TableField;

/** What the role must be granted on Agentset's tables, by purpose. */
public enum Permission {
    READ,
    COLLECT,
    UNDO,
    EXTERNAL_IDS,
    NAMES,
    COUNT_DOCUMENTS,
    RESTORE,
    READ_COUNTERS,
    DOCUMENT_IDS,
    FIX_COUNTERS;

    /** A privilege on some columns of a table, or without columns on the whole table. */
    record Need(String table, String privilege, List<String> columns) {}

    List<Need> needs() {
        return switch (this) {
            case READ ->
                both(
                        on("select", HostTables.RULE_COLUMNS.toArray(Field<?>[]::new)),
                        on(
                                "select",
                                DOCUMENT.INGEST_JOB_ID,
                                WEBHOOK.ID,
                                WEBHOOK.ORGANIZATION_ID,
                                WEBHOOK.TRIGGERS,
                                WEBHOOK.DISABLED_AT,
                                WEBHOOK_SCOPE.NAMESPACE_ID,
                                WEBHOOK_SCOPE.WEBHOOK_ID));
            // No job is ever updated, but FOR UPDATE asks for UPDATE on some column.
            case COLLECT ->
                both(
                        on(
                                "update",
                                ORGANIZATION.TOTAL_INGEST_JOBS,
                                NAMESPACE.TOTAL_INGEST_JOBS,
                                NAMESPACE.UPDATED_AT,
                                JOB.UPDATED_AT),
                        both(
                                onJobs("delete"),
                                on("select", JOB.NAME, JOB.ERROR, JOB.CREATED_AT, WEBHOOK.URL, WEBHOOK.SECRET)));
            case UNDO -> onJobs("select");
            case EXTERNAL_IDS -> on("select", JOB.EXTERNAL_ID);
            case NAMES -> on("select", ORGANIZATION.ID, ORGANIZATION.NAME);
            case COUNT_DOCUMENTS -> on("select", NAMESPACE.TOTAL_DOCUMENTS, DOCUMENT.NAMESPACE_ID);
            case RESTORE -> both(onJobs("insert"), EXTERNAL_IDS.needs());
            case READ_COUNTERS ->
                on(
                        "select",
                        ORGANIZATION.TOTAL_DOCUMENTS,
                        ORGANIZATION.TOTAL_PAGES,
                        ORGANIZATION.DELETED_PAGES,
                        NAMESPACE.TOTAL_DOCUMENTS,
                        NAMESPACE.TOTAL_PAGES,
                        DOCUMENT.NAMESPACE_ID,
                        DOCUMENT.STATUS,
                        DOCUMENT.TOTAL_PAGES,
                        DOCUMENT.COMPLETED_AT);
            case DOCUMENT_IDS -> on("select", DOCUMENT.ID);
            // An organization's totalPages is its quota, and is never written.
            case FIX_COUNTERS ->
                on(
                        "update",
                        ORGANIZATION.TOTAL_DOCUMENTS,
                        ORGANIZATION.DELETED_PAGES,
                        NAMESPACE.TOTAL_DOCUMENTS,
                        NAMESPACE.TOTAL_PAGES);
        };
    }

    private static List<Need> on(String privilege, Field<?>... columns) {
        Map<String, List<String>> byTable = new LinkedHashMap<>();
        for (Field<?> column : columns) {
            Table<?> table = Objects.requireNonNull(((TableField<?, ?>) column).getTable());
            byTable.computeIfAbsent(HostTables.storedName(table), name -> new ArrayList<>())
                    .add(column.getName());
        }
        return byTable.entrySet().stream()
                .map(table -> new Need(table.getKey(), privilege, table.getValue()))
                .toList();
    }

    private static List<Need> onJobs(String privilege) {
        return List.of(new Need(HostTables.storedName(JOB), privilege, List.of()));
    }

    private static List<Need> both(List<Need> first, List<Need> second) {
        return Stream.concat(first.stream(), second.stream()).toList();
    }
}
