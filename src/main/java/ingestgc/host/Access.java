package ingestgc.host;

import static ingestgc.host.HostTables.DOCUMENT;
import static ingestgc.host.HostTables.JOB;
import static ingestgc.host.HostTables.NAMESPACE;
import static ingestgc.host.HostTables.ORGANIZATION;
import static ingestgc.host.HostTables.WEBHOOK;
import static ingestgc.host.HostTables.WEBHOOK_SCOPE;

import ingestgc.db.Declared;
import java.util.List;
import java.util.stream.Stream;
import org.jooq.Field;
import org.jooq.QueryPart;
import org.jooq.impl.DSL;

/** What the role must be granted on the host's tables, by purpose. */
public enum Access {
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

    /** Without columns, it is a privilege on the whole table. */
    record Need(Declared table, String privilege, List<String> columns) {}

    List<Need> needs() {
        return switch (this) {
            case READ ->
                List.of(
                        reads(
                                ORGANIZATION,
                                ORGANIZATION.id,
                                ORGANIZATION.status,
                                ORGANIZATION.totalIngestJobs,
                                ORGANIZATION.webhookEnabled),
                        reads(
                                NAMESPACE,
                                NAMESPACE.id,
                                NAMESPACE.organizationId,
                                NAMESPACE.status,
                                NAMESPACE.totalIngestJobs),
                        reads(JOB, JOB.id, JOB.namespaceId, JOB.status, JOB.updatedAt),
                        reads(DOCUMENT, DOCUMENT.ingestJobId),
                        reads(WEBHOOK, WEBHOOK.id, WEBHOOK.organizationId, WEBHOOK.triggers, WEBHOOK.disabledAt),
                        reads(WEBHOOK_SCOPE, WEBHOOK_SCOPE.fields()));
            case COLLECT ->
                List.of(
                        need(ORGANIZATION, "update", ORGANIZATION.totalIngestJobs),
                        need(NAMESPACE, "update", NAMESPACE.totalIngestJobs, NAMESPACE.updatedAt),
                        reads(JOB, JOB.name, JOB.error, JOB.createdAt),
                        // No job is ever updated, but FOR UPDATE asks for UPDATE on some column.
                        need(JOB, "update", JOB.updatedAt),
                        need(JOB, "delete"),
                        reads(WEBHOOK, WEBHOOK.url, WEBHOOK.secret));
            case UNDO -> List.of(reads(JOB));
            case EXTERNAL_IDS -> List.of(reads(JOB, JOB.externalId));
            case NAMES -> List.of(reads(ORGANIZATION, ORGANIZATION.id, ORGANIZATION.name));
            case COUNT_DOCUMENTS ->
                List.of(reads(NAMESPACE, NAMESPACE.totalDocuments), reads(DOCUMENT, DOCUMENT.namespaceId));
            case RESTORE -> List.of(need(JOB, "insert"), reads(JOB, JOB.externalId));
            case READ_COUNTERS ->
                List.of(
                        reads(
                                ORGANIZATION,
                                ORGANIZATION.totalDocuments,
                                ORGANIZATION.totalPages,
                                ORGANIZATION.deletedPages),
                        reads(NAMESPACE, NAMESPACE.totalDocuments, NAMESPACE.totalPages),
                        reads(
                                DOCUMENT,
                                DOCUMENT.namespaceId,
                                DOCUMENT.status,
                                DOCUMENT.totalPages,
                                DOCUMENT.completedAt));
            case DOCUMENT_IDS -> List.of(reads(DOCUMENT, DOCUMENT.id));
            // An organization's totalPages is its quota, and is never written.
            case FIX_COUNTERS ->
                List.of(
                        need(ORGANIZATION, "update", ORGANIZATION.totalDocuments, ORGANIZATION.deletedPages),
                        need(NAMESPACE, "update", NAMESPACE.totalDocuments, NAMESPACE.totalPages));
        };
    }

    /** The columns that a rule may use, as a select list. */
    public static QueryPart readable(Declared table) {
        return DSL.list(READ.needs().stream()
                .filter(need -> need.table().equals(table))
                .flatMap(need -> need.columns().stream())
                .map(DSL::name)
                .toList());
    }

    private static Need reads(Declared table, Field<?>... columns) {
        return need(table, "select", columns);
    }

    private static Need need(Declared table, String privilege, Field<?>... columns) {
        return new Need(table, privilege, Stream.of(columns).map(Field::getName).toList());
    }
}
