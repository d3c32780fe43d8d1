package ingestgc.reconcile;

import static ingestgc.host.HostTables.DOCUMENT;
import static ingestgc.host.HostTables.JOB;
import static ingestgc.host.HostTables.NAMESPACE;
import static ingestgc.host.HostTables.ORGANIZATION;
import static org.jooq.impl.DSL.falseCondition;
import static org.jooq.impl.DSL.inline;
import static org.jooq.impl.DSL.select;

import ingestgc.db.Labelled;
import ingestgc.db.Sql;
import ingestgc.host.AtRest;
import ingestgc.host.IdKind;
import ingestgc.safety.Permission;
import java.util.List;
import org.jooq.Condition;
import org.jooq.Field;
import org.jooq.impl.DSL;

/** What {@code reconcile} can compare with Agentset's rows. */
public enum CounterKind implements Labelled {
    JOBS,
    DOCUMENTS,
    PAGES;

    private static final String OF_DOCUMENTS = """
            select id, sum(amount) as actual, min(work) as work, min(work) filter (where deleting) as deletion
            from (select "namespaceId", {amount}, {deletingDocument},
                         case when {documentInProgress} then {document} || ' is ' || status
                              when {unclear} then {document} ||
                                  ' has pages but is not completed, so they may or may not be counted' end
                  from public.document d
                  union all
                  select "namespaceId", 0, {deletingJob},
                         case when {jobInProgress} then 'job ' || id || ' is ' || status end
                  from public.ingest_job j) both_kinds (id, amount, deleting, work)
            group by 1
            """;

    /**
     * Each namespace's true count, some work that keeps it from being {@link AtRest}, and some deletion that does. A
     * job's counter changes in the same transaction as its row, so jobs are always at rest. A re-ingest clears a
     * document's completedAt but leaves its pages counted.
     *
     * @param documentIds whether the role may read them
     */
    Sql rows(boolean documentIds) {
        if (this == JOBS) {
            Field<String> none = DSL.castNull(String.class);
            return Sql.of(
                    select(JOB.NAMESPACE_ID.as("id"), DSL.count().as("actual"), none.as("work"), none.as("deletion"))
                            .from(JOB)
                            .groupBy(JOB.NAMESPACE_ID));
        }
        String document = documentIds ? "'document ' || id || ' of job '" : "'a document of job '";
        Condition unclear = DOCUMENT.COMPLETED_AT.isNull().and(DOCUMENT.TOTAL_PAGES.gt(0.0));
        return Sql.of(OF_DOCUMENTS)
                .with("jobInProgress", AtRest.inProgress(JOB.STATUS, JOB.UPDATED_AT))
                .with("documentInProgress", AtRest.inProgress(DOCUMENT.STATUS, DOCUMENT.UPDATED_AT))
                .with("deletingJob", AtRest.beingDeleted(JOB.STATUS, JOB.UPDATED_AT))
                .with("deletingDocument", AtRest.beingDeleted(DOCUMENT.STATUS, DOCUMENT.UPDATED_AT))
                .with("document", Sql.of(document + " || \"ingestJobId\""))
                .with("unclear", this == PAGES ? unclear : falseCondition())
                .with(
                        "amount",
                        this == PAGES ? DSL.when(DOCUMENT.COMPLETED_AT.isNotNull(), DOCUMENT.TOTAL_PAGES) : inline(1));
    }

    /** What the role needs for it, beyond what a sweep does. */
    public List<Permission> needs(boolean fixing) {
        return switch (this) {
            case JOBS -> List.of();
            case DOCUMENTS ->
                fixing
                        ? List.of(Permission.COMPARE_DOCUMENTS, Permission.FIX_DOCUMENTS)
                        : List.of(Permission.COMPARE_DOCUMENTS);
            case PAGES ->
                fixing ? List.of(Permission.COMPARE_PAGES, Permission.FIX_PAGES) : List.of(Permission.COMPARE_PAGES);
        };
    }

    /**
     * The column that a fix changes. An organization's totalPages is its quota and is never written, so its excess goes
     * to deletedPages.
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
