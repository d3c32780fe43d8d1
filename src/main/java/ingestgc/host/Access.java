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

/** What the role must be granted on the host's tables, by purpose. {@code sql/role.sql} gives just these. */
public enum Access {
    READ,
    COLLECT;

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
        };
    }

    private static Need reads(Declared table, Field<?>... columns) {
        return need(table, "select", columns);
    }

    private static Need need(Declared table, String privilege, Field<?>... columns) {
        return new Need(table, privilege, Stream.of(columns).map(Field::getName).toList());
    }
}
