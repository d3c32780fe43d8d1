package ingestgc.safety;

import static ingestgc.host.HostTables.DOCUMENT;
import static ingestgc.host.HostTables.JOB;
import static ingestgc.host.HostTables.NAMESPACE;
import static ingestgc.host.HostTables.ORGANIZATION;
import static ingestgc.host.HostTables.WEBHOOK;

import ingestgc.host.AtRest;
import ingestgc.host.HostTables;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.jooq.Field;
import org.jooq.TableField;

/** A set of privileges on Agentset's tables that the database role needs for one purpose. */
public enum Permission {
    READ,
    COLLECT,
    UNDO,
    EXTERNAL_IDS,
    ORGANIZATION_NAMES,
    COUNT_DOCUMENTS,
    DOCUMENT_STATES,
    FIND_RESTORABLE,
    RESTORE,
    COMPARE_DOCUMENTS,
    COMPARE_PAGES,
    DOCUMENT_IDS,
    FIX_DOCUMENTS,
    FIX_PAGES;

    /** A required privilege on the given columns of a table, or on the whole table if {@code columns} is empty. */
    record Need(String table, String privilege, List<String> columns) {
        /**
         * Marks a {@code Need} that requires enum values instead of a database privilege. For example, {@code new
         * Need("namespace", STATUSES, List.of("ACTIVE"))} requires the enum type of {@code namespace.status} to have
         * the value {@code ACTIVE}. In such a {@code Need}, {@code columns} lists the enum values.
         */
        static final String STATUSES = "statuses";
    }

    List<Need> needs() {
        List<Need> needs = new ArrayList<>(byTable("update", updatedColumns()));
        privilegeOnJobs().ifPresent(privilege -> needs.add(new Need(HostTables.storedName(JOB), privilege, List.of())));
        needs.addAll(byTable("select", selectedColumns()));
        if (this == READ) {
            needs.add(new Need(HostTables.storedName(JOB), Need.STATUSES, AtRest.FINISHED));
        }
        if (this == READ || this == FIND_RESTORABLE) {
            Stream.of(NAMESPACE, ORGANIZATION)
                    .forEach(owner ->
                            needs.add(new Need(HostTables.storedName(owner), Need.STATUSES, List.of("ACTIVE"))));
        }
        return needs;
    }

    private List<Field<?>> selectedColumns() {
        return switch (this) {
            case READ ->
                Stream.concat(HostTables.RULE_COLUMNS.stream(), HostTables.OTHER_SCANNED_COLUMNS.stream())
                        .toList();
            case COLLECT -> List.of(JOB.NAME, JOB.ERROR, JOB.CREATED_AT, WEBHOOK.URL, WEBHOOK.SECRET);
            case EXTERNAL_IDS -> List.of(JOB.EXTERNAL_ID);
            case FIND_RESTORABLE ->
                List.of(
                        JOB.ID,
                        JOB.NAMESPACE_ID,
                        JOB.EXTERNAL_ID,
                        NAMESPACE.ID,
                        NAMESPACE.ORGANIZATION_ID,
                        NAMESPACE.STATUS,
                        ORGANIZATION.ID,
                        ORGANIZATION.STATUS);
            case RESTORE -> List.of(NAMESPACE.TOTAL_INGEST_JOBS, ORGANIZATION.TOTAL_INGEST_JOBS);
            case ORGANIZATION_NAMES -> List.of(ORGANIZATION.ID, ORGANIZATION.NAME);
            case COUNT_DOCUMENTS -> List.of(NAMESPACE.TOTAL_DOCUMENTS, DOCUMENT.NAMESPACE_ID);
            case DOCUMENT_STATES -> List.of(DOCUMENT.STATUS, DOCUMENT.UPDATED_AT);
            case COMPARE_DOCUMENTS ->
                List.of(
                        ORGANIZATION.TOTAL_DOCUMENTS,
                        NAMESPACE.TOTAL_DOCUMENTS,
                        DOCUMENT.NAMESPACE_ID,
                        DOCUMENT.STATUS,
                        DOCUMENT.UPDATED_AT);
            case COMPARE_PAGES ->
                List.of(
                        ORGANIZATION.TOTAL_PAGES,
                        ORGANIZATION.DELETED_PAGES,
                        NAMESPACE.TOTAL_PAGES,
                        DOCUMENT.NAMESPACE_ID,
                        DOCUMENT.STATUS,
                        DOCUMENT.UPDATED_AT,
                        DOCUMENT.TOTAL_PAGES,
                        DOCUMENT.COMPLETED_AT);
            case DOCUMENT_IDS -> List.of(DOCUMENT.ID);
            case UNDO, FIX_DOCUMENTS, FIX_PAGES -> List.of();
        };
    }

    private List<Field<?>> updatedColumns() {
        return switch (this) {
            // Jobs are never updated, but SELECT ... FOR UPDATE requires the UPDATE privilege on at least one column.
            case COLLECT ->
                List.of(
                        ORGANIZATION.TOTAL_INGEST_JOBS,
                        NAMESPACE.TOTAL_INGEST_JOBS,
                        NAMESPACE.UPDATED_AT,
                        JOB.UPDATED_AT);
            case RESTORE -> List.of(ORGANIZATION.TOTAL_INGEST_JOBS, NAMESPACE.TOTAL_INGEST_JOBS, NAMESPACE.UPDATED_AT);
            case FIX_DOCUMENTS -> List.of(ORGANIZATION.TOTAL_DOCUMENTS, NAMESPACE.TOTAL_DOCUMENTS);
            // An organization's totalPages counts against its quota, so ingest-gc never writes that column.
            case FIX_PAGES -> List.of(ORGANIZATION.DELETED_PAGES, NAMESPACE.TOTAL_PAGES);
            default -> List.of();
        };
    }

    private Optional<String> privilegeOnJobs() {
        return Optional.ofNullable(
                Map.of(COLLECT, "delete", UNDO, "select", RESTORE, "insert").get(this));
    }

    private static List<Need> byTable(String privilege, List<Field<?>> columns) {
        Map<String, Need> needs = new LinkedHashMap<>();
        for (Field<?> column : columns) {
            String table = HostTables.storedName(Objects.requireNonNull(((TableField<?, ?>) column).getTable()));
            needs.computeIfAbsent(table, same -> new Need(table, privilege, new ArrayList<>()))
                    .columns()
                    .add(column.getName());
        }
        return List.copyOf(needs.values());
    }
}
