package ingestgc.reconcile;

import static ingestgc.host.HostTables.DOCUMENT;
import static ingestgc.host.HostTables.NAMESPACE;
import static ingestgc.host.HostTables.ORGANIZATION;
import static org.jooq.impl.DSL.inline;

import ingestgc.db.Labelled;
import ingestgc.db.Sql;
import ingestgc.host.IdKind;
import ingestgc.rule.Grace;
import org.jooq.Field;
import org.jooq.impl.DSL;

/** What {@code reconcile} can compare with Agentset's rows. */
public enum CounterKind implements Labelled {
    JOBS,
    DOCUMENTS,
    PAGES;

    /**
     * Each namespace's true count, and what makes its rows unfit to compare, if anything does. A job's counter moves
     * with its row, so nothing ever does. A re-ingest clears a document's completedAt but leaves its pages counted.
     *
     * @param documentIds whether the role may read them
     */
    Sql rows(boolean documentIds) {
        return this == JOBS
                ? Sql.of(
                        "select \"namespaceId\" as id, count(*) as actual, null::text as obstacle from public.ingest_job group by 1")
                : Sql.of("""
                        select id, sum(amount) as actual, min(obstacle) as obstacle
                        from (select "namespaceId", {amount},
                                     case when status::text <> all({finished}) then {document} || ' is ' || status
                                          when {unclear} then {document} || ' has pages but is not completed, so they may or may not be counted' end
                              from public.document d
                              union all
                              select "namespaceId", 0, case when status::text <> all({finished}) then 'job ' || id || ' is ' || status end
                              from public.ingest_job) both_kinds (id, amount, obstacle)
                        group by 1
                        """)
                        .with("finished", Grace.FINISHED)
                        .with(
                                "document",
                                Sql.of(
                                        documentIds
                                                ? "'document ' || id || ' of job ' || \"ingestJobId\""
                                                : "'a document of job ' || \"ingestJobId\""))
                        .with(
                                "unclear",
                                this == PAGES
                                        ? DOCUMENT.COMPLETED_AT.isNull().and(DOCUMENT.TOTAL_PAGES.gt(0.0))
                                        : DSL.falseCondition())
                        .with(
                                "amount",
                                this == DOCUMENTS
                                        ? inline(1)
                                        : DSL.when(DOCUMENT.COMPLETED_AT.isNotNull(), DOCUMENT.TOTAL_PAGES));
    }

    /**
     * The column that a fix changes. An organization's totalPages is its quota and is never written, so its excess
     * goes to deletedPages.
     */
    Field<? extends Number> column(IdKind kind) {
        boolean namespace = kind == IdKind.NAMESPACE;
        return switch (this) {
            case JOBS -> namespace ? NAMESPACE.TOTAL_INGEST_JOBS : ORGANIZATION.TOTAL_INGEST_JOBS;
            case DOCUMENTS -> namespace ? NAMESPACE.TOTAL_DOCUMENTS : ORGANIZATION.TOTAL_DOCUMENTS;
            case PAGES -> namespace ? NAMESPACE.TOTAL_PAGES : ORGANIZATION.DELETED_PAGES;
        };
    }
}
