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

/**
 * A kind of counter that Agentset keeps on each namespace and organization, and that the {@code reconcile} command can
 * compare with the rows that it counts.
 */
public enum CounterKind implements Labelled {
    JOBS,
    DOCUMENTS,
    PAGES;

    private static final String OF_DOCUMENTS = """
            select id, sum(amount) as actual, min(work) as work, min(work) filter (where deleting) as deletion
            from (select "namespaceId", {amount}, {deletingDocument},
                         case when {documentInProgress} then {document} || ' is ' || status
                              when {unclear} then {document} ||
                                  ' has pages but is not completed, so the counter may or may not include them' end
                  from public.document d
                  union all
                  select "namespaceId", 0, {deletingJob},
                         case when {jobInProgress} then 'job ' || id || ' is ' || status end
                  from public.ingest_job j) both_kinds (id, amount, deleting, work)
            group by 1
            """;

    /**
     * Returns a query that counts the jobs, documents or pages in each namespace. The query returns the namespace's
     * {@code id} and these columns:
     *
     * <ul>
     *   <li>{@code actual}: the count, which is the value that the namespace's counter should have
     *   <li>{@code work}: a description of a job or document that Agentset is still processing, or null
     *   <li>{@code deletion}: a description of a job or document that Agentset is deleting, or null
     * </ul>
     *
     * <p>A counter can lag while Agentset is busy (see {@link AtRest}). The two descriptions tell the operator why such
     * a counter cannot be corrected yet.
     *
     * @param canReadDocumentIds whether the database role may read document ids, which are then included in the
     *     descriptions
     */
    Sql rows(boolean canReadDocumentIds) {
        if (this == JOBS) {
            // The job counter never lags, because Agentset changes a job and its counters in the same transaction.
            Field<String> none = DSL.castNull(String.class);
            return Sql.of(
                    select(JOB.NAMESPACE_ID.as("id"), DSL.count().as("actual"), none.as("work"), none.as("deletion"))
                            .from(JOB)
                            .groupBy(JOB.NAMESPACE_ID));
        }
        String document = canReadDocumentIds ? "'document ' || id || ' of job '" : "'a document of job '";
        // When Agentset ingests a document again, it clears completedAt but does not subtract the document's pages. So
        // if a document has pages but no completedAt, there is no telling whether the counter includes its pages.
        // Report such a document as work in progress.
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

    /**
     * Returns the extra database permissions that {@code reconcile} needs to check this kind of counter. The list omits
     * the permissions that ingest-gc already needs to delete jobs.
     *
     * @param fixing whether to include the permissions to correct wrong counters
     */
    public List<Permission> requiredPermissions(boolean fixing) {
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
     * Returns the column that {@code reconcile --fix} updates to correct a wrong total. For example, a namespace's
     * number of documents is corrected in {@code totalDocuments}.
     *
     * <p>An organization's number of document pages is a special case: the column is {@code deletedPages}, not
     * {@code totalPages}. The total counts against the customer's quota, and ingest-gc never changes it. Agentset
     * returns deleted pages to the quota in the next billing period.
     *
     * @param kind whether the total belongs to a namespace or an organization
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
