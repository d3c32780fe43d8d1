package ingestgc.sweep;

import static ingestgc.host.HostTables.DOCUMENT;
import static org.jooq.impl.DSL.inline;

import ingestgc.db.Labelled;
import ingestgc.db.Sql;
import ingestgc.host.HostTables;
import ingestgc.host.HostTables.OwnerTable;
import ingestgc.host.Ids;
import org.jooq.Field;
import org.jooq.impl.DSL;

/** What {@code reconcile} can compare with the host's rows. */
public enum Counter implements Labelled {
    JOBS,
    DOCUMENTS,
    PAGES;

    /** Each namespace's true count, and whether its rows are at rest. A job's counter moves with its row, so always. */
    Sql rows() {
        return this == JOBS
                ? Sql.of(
                        "select \"namespaceId\" as id, count(*) as actual, true as at_rest from public.ingest_job group by 1")
                : Sql.of("""
                        select id, sum(amount) as actual, bool_and(status in ('COMPLETED', 'FAILED', 'CANCELLED')) as at_rest
                        from (select "namespaceId", {amount}, status::text from public.document d
                              union all select "namespaceId", 0, status::text from public.ingest_job) both_kinds (id, amount, status)
                        group by 1
                        """)
                        .with(
                                "amount",
                                this == DOCUMENTS
                                        ? inline(1)
                                        : DSL.when(DOCUMENT.completedAt.isNotNull(), DOCUMENT.totalPages));
    }

    /** An organization's pages are its quota, which is never written. Its excess goes to the pages that it deleted. */
    Field<? extends Number> column(Ids kind) {
        OwnerTable owner = kind == Ids.NAMESPACE ? HostTables.NAMESPACE : HostTables.ORGANIZATION;
        return switch (this) {
            case JOBS -> owner.totalIngestJobs;
            case DOCUMENTS -> owner.totalDocuments;
            case PAGES -> kind == Ids.NAMESPACE ? owner.totalPages : HostTables.ORGANIZATION.deletedPages;
        };
    }
}
