package ingestgc.rule;

import static ingestgc.db.TransactionProfile.LONG_INDEXED;
import static ingestgc.host.HostTables.DOCUMENT;
import static ingestgc.host.HostTables.JOB;
import static org.jooq.impl.DSL.falseCondition;

import ingestgc.db.Chunks;
import ingestgc.db.Database;
import ingestgc.db.Sql;
import ingestgc.host.AtRest;
import ingestgc.time.Deadline;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/**
 * Finds the namespaces in which more than {@code max-missing-documents} of the counted documents do not exist. Agentset
 * lowers {@code totalDocuments} when it deletes a document, but a TRUNCATE or an unfinished restore does not, and their
 * jobs then only look empty.
 *
 * @param readsDocumentStates whether the role may see which documents Agentset is deleting, and not only which jobs
 */
public record MissingDocuments(Database db, double percent, boolean readsDocumentStates) {
    /** What {@code explain} calls a job that is kept by this. */
    public static final String REASON = "missing-documents";

    public static final String DESCRIPTION =
            "its namespace lacks documents that Agentset counts, so it may only look empty";

    /** Counting stops as soon as there are enough, so the count is exact wherever it falls short. */
    private static final String SHORTFALLS = """
            select asked.id as namespace, "organizationId" as organization, counted, counted - present as missing, jobs,
                   not exists (select from public.ingest_job j where j."namespaceId" = asked.id and {deletingJob} offset 0)
                   and not exists (select from public.document d where d."namespaceId" = asked.id and {deletingDocument} offset 0) as at_rest
            from {asked} asked,
                 lateral (select "organizationId", greatest(0, "totalDocuments") as counted from public.namespace where id = asked.id offset 0) n,
                 ceil(counted * (100 - {percent}::numeric) / 100) enough,
                 lateral (select count(*) as present from (select from public.document where "namespaceId" = asked.id limit enough) d) found
            where present < enough
            """;

    /**
     * A namespace whose jobs are skipped.
     *
     * @param atRest false while Agentset is deleting there, when the counter may just be behind the rows
     * @param jobs how many of its jobs are skipped
     */
    public record Shortfall(
            String namespace, String organization, long counted, long missing, boolean atRest, long jobs) {}

    /** Judges the namespaces that have so many garbage jobs each. A count that outlasts the deadline times out. */
    public List<Shortfall> among(Map<String, Long> garbage, Deadline deadline) {
        record Asked(String id, long jobs) {}
        Sql count = Sql.of(SHORTFALLS)
                .with("percent", BigDecimal.valueOf(percent))
                .with("deletingJob", AtRest.beingDeleted(JOB.STATUS, JOB.UPDATED_AT))
                .with(
                        "deletingDocument",
                        readsDocumentStates
                                ? AtRest.beingDeleted(DOCUMENT.STATUS, DOCUMENT.UPDATED_AT)
                                : falseCondition());
        List<Shortfall> found = new ArrayList<>();
        if (percent < 100) {
            Chunks.each(
                    garbage.entrySet().stream().map(namespace -> new Asked(namespace.getKey(), namespace.getValue())),
                    5_000,
                    some -> found.addAll(count.with("asked", Sql.table(Asked.class, some))
                            .list(db.under(LONG_INDEXED.endingWithin(deadline.remaining())), Shortfall.class)));
        }
        return found;
    }
}
