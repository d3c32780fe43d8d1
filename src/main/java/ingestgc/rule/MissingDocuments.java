package ingestgc.rule;

import static ingestgc.db.TransactionProfile.LONG_INDEXED;
import static ingestgc.host.HostTables.DOCUMENT;
import static ingestgc.host.HostTables.JOB;
import static java.util.stream.Collectors.joining;

import ingestgc.db.Chunks;
import ingestgc.db.Database;
import ingestgc.db.Sql;
import ingestgc.host.AtRest;
import ingestgc.safety.Grants;
import ingestgc.safety.Permission;
import ingestgc.time.Deadline;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * Finds the namespaces that have too few documents compared with their {@code totalDocuments} counter. Agentset lowers
 * that counter when it deletes a document, but a TRUNCATE or an unfinished restore from a backup does not. The jobs in
 * such a namespace may have lost their documents by accident, so they must not be deleted as empty.
 *
 * @param percent the percentage of the counted documents that may be missing ({@code max-missing-documents})
 * @param grants the database role's privileges, which determine whether the check can see which documents Agentset is
 *     deleting
 */
public record MissingDocuments(Database db, double percent, Grants grants) {
    /**
     * The reason code that {@code explain} shows when a job is kept because its documents may have been lost by
     * accident. The sign of such a loss is a namespace with too few documents for its {@code totalDocuments} counter.
     */
    public static final String REASON = "missing-documents";

    public static final String DESCRIPTION =
            "documents are missing from its namespace, so the job may only appear to be empty";

    /**
     * The query that finds namespaces that may have lost documents. It counts each namespace's documents, and compares
     * the count with the {@code totalDocuments} counter. A namespace is returned if the count is more than
     * {@code percent} per cent below the counter.
     *
     * <p>To save work, counting stops as soon as a namespace has enough documents. For example, with a counter of 1,000
     * and a limit of 10%, counting stops at 900. The namespaces in the result were counted to the end, so their counts
     * are exact.
     */
    private static final String SHORTFALLS = """
            select asked.id as namespace, "organizationId" as organization, counted, counted - present as missing, jobs,
                   {notDeleting} as at_rest
            from {asked} asked,
                 lateral (select "organizationId", greatest(0, "totalDocuments") as counted
                          from public.namespace where id = asked.id offset 0) n,
                 ceil(counted * (100 - {percent}::numeric) / 100) enough,
                 lateral (select count(*) as present
                          from (select from public.document where "namespaceId" = asked.id limit enough) d) found
            where present < enough
            """;

    /**
     * An SQL condition that is true if Agentset is not deleting any job or document in a namespace. The enclosing query
     * must supply the namespace's id as the column {@code asked.id}.
     */
    private static final String NOT_DELETING = """
            not exists (select from public.ingest_job j where j."namespaceId" = asked.id and {job} offset 0)
            and not exists (select from public.document d where d."namespaceId" = asked.id and {document} offset 0)""";

    /**
     * The query that calculates how many documents should exist in all the namespaces in a run's scope. It sums their
     * {@code totalDocuments} counters and returns a {@link Total}.
     *
     * <p>The query also detects a TRUNCATE of the {@code document} table. If the whole table has only a few rows, the
     * query reports the difference between the sum and the row count as missing documents. This is needed because the
     * usual check for missing documents covers only the namespaces that have jobs to delete.
     */
    private static final String TOTAL = """
            select counted, case when present < {few} then greatest(0, counted - present) else 0 end as known_missing
            from (select coalesce(sum("totalDocuments"), 0) as counted
                  from (select n.id, n."totalDocuments"
                        from public.namespace n join public.organization o on o.id = n."organizationId"
                        where n."totalDocuments" > 0 and {active} and {scope} offset 0) asked
                  where {notDeleting}) namespaces,
                 (select count(*) as present from (select from public.document limit {few}) d) documents
            """;

    private static final int FEW_DOCUMENTS = 10_000;

    /**
     * The expected and missing numbers of documents, summed over all namespaces that a run covers. Inactive namespaces,
     * and namespaces in which Agentset is deleting jobs or documents, are excluded.
     *
     * @param counted the sum of the namespaces' {@code totalDocuments} counters
     * @param knownMissing a lower bound on the number of counted documents that do not exist
     */
    record Total(long counted, long knownMissing) {}

    /**
     * A namespace whose jobs are skipped because too many of its documents are missing.
     *
     * @param counted the value of the namespace's {@code totalDocuments} counter
     * @param missing the number of counted documents that do not exist
     * @param atRest false if Agentset is deleting jobs or documents in the namespace, so that the counter may simply be
     *     lagging
     * @param jobs the number of jobs that are skipped
     */
    public record Shortfall(
            String namespace, String organization, long counted, long missing, boolean atRest, long jobs) {}

    /**
     * Returns the namespaces in {@code garbage} that have too few documents compared with their {@code totalDocuments}
     * counter. The query times out if it is still running at {@code deadline}.
     *
     * @param garbage the number of candidates for deletion in each namespace to check, by namespace id
     */
    public List<Shortfall> findShortfalls(Map<String, Long> garbage, Deadline deadline) {
        record Asked(String id, long jobs) {}
        Sql count =
                Sql.of(SHORTFALLS).with("percent", BigDecimal.valueOf(percent)).with("notDeleting", notDeleting());
        List<Shortfall> found = new ArrayList<>();
        if (percent < 100) {
            Chunks.each(
                    garbage.entrySet().stream().map(namespace -> new Asked(namespace.getKey(), namespace.getValue())),
                    5_000,
                    some -> found.addAll(count.with("asked", Sql.table(Asked.class, some))
                            .list(db.withProfile(LONG_INDEXED.endingWithin(deadline.remaining())), Shortfall.class)));
        }
        return found;
    }

    Total total(Scope scope, Deadline deadline) {
        return Sql.of(TOTAL)
                .with("few", FEW_DOCUMENTS)
                .with("active", Rules.ownersAreActive())
                .with("scope", scope.owners())
                .with("notDeleting", notDeleting())
                .one(db.withProfile(LONG_INDEXED.endingWithin(deadline.remaining())), Total.class);
    }

    /**
     * Returns whether {@code missing} documents out of {@code counted} are more than the percentage that
     * {@code max-missing-documents} allows.
     */
    boolean areTooMany(long missing, long counted) {
        return BigDecimal.valueOf(missing)
                        .movePointRight(2)
                        .compareTo(BigDecimal.valueOf(percent).multiply(BigDecimal.valueOf(counted)))
                > 0;
    }

    /**
     * Returns the {@code ingest-gc reconcile} command line that corrects the document counters of the namespaces in
     * {@code scope}, for use in an error or warning. If the current database role lacks the privileges for that
     * command, the text says to use an administrator's database URL.
     */
    String fixCommand(Scope scope) {
        String lists = Stream.of(
                        Map.entry("namespace", scope.namespaces()), Map.entry("organization", scope.organizations()))
                .filter(list -> !list.getValue().isEmpty() && list.getValue().size() <= 10)
                .map(list -> " --" + list.getKey() + " " + String.join(",", list.getValue()))
                .collect(joining());
        boolean mayFix = grants.lacking(Permission.COMPARE_DOCUMENTS, Permission.FIX_DOCUMENTS)
                .isEmpty();
        return "`" + (mayFix ? "" : "DATABASE_URL=\"$ADMIN_URL\" ") + "ingest-gc reconcile --fix --counters documents"
                + lists + "`" + (mayFix ? "" : ", with an administrator's URL");
    }

    private Sql notDeleting() {
        List<String> ofDocuments = grants.allow(Permission.DOCUMENT_STATES)
                ? grants.knownStatuses(DOCUMENT, AtRest.BEING_DELETED)
                : List.of();
        return Sql.of(NOT_DELETING)
                .with(
                        "job",
                        AtRest.beingDeleted(
                                JOB.STATUS, JOB.UPDATED_AT, grants.knownStatuses(JOB, AtRest.BEING_DELETED)))
                .with("document", AtRest.beingDeleted(DOCUMENT.STATUS, DOCUMENT.UPDATED_AT, ofDocuments));
    }
}
