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
 * Finds the namespaces in which more than {@code max-missing-documents} of the counted documents do not exist. Agentset
 * lowers {@code totalDocuments} when it deletes a document, but a TRUNCATE or an unfinished restore does not, and their
 * jobs then only look empty.
 *
 * @param grants say whether the role may see which documents Agentset is deleting, and not only which jobs
 */
public record MissingDocuments(Database db, double percent, Grants grants) {
    /** What {@code explain} calls a job that is kept by this. */
    public static final String REASON = "missing-documents";

    public static final String DESCRIPTION =
            "its namespace lacks documents that Agentset counts, so it may only look empty";

    /** Counting stops as soon as there are enough, so the count is exact wherever it falls short. */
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

    /** Over {@code asked.id}: Agentset is deleting nothing in that namespace. */
    private static final String NOT_DELETING = """
            not exists (select from public.ingest_job j where j."namespaceId" = asked.id and {job} offset 0)
            and not exists (select from public.document d where d."namespaceId" = asked.id and {document} offset 0)""";

    /**
     * A table with few documents is counted too, which shows a TRUNCATE even if the scan comes to few of its
     * namespaces.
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
     * The documents that Agentset counts in a run's scope, without the namespaces that are not active or in which it is
     * deleting.
     *
     * @param knownMissing at least so many of them do not exist
     */
    record Total(long counted, long knownMissing) {}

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
        Sql count =
                Sql.of(SHORTFALLS).with("percent", BigDecimal.valueOf(percent)).with("notDeleting", notDeleting());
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

    Total total(Scope scope, Deadline deadline) {
        return Sql.of(TOTAL)
                .with("few", FEW_DOCUMENTS)
                .with("active", Rules.ownersAreActive())
                .with("scope", scope.owners())
                .with("notDeleting", notDeleting())
                .one(db.under(LONG_INDEXED.endingWithin(deadline.remaining())), Total.class);
    }

    /** Whether so many missing documents are more than the allowed share of so many. */
    boolean areTooMany(long missing, long counted) {
        return BigDecimal.valueOf(missing)
                        .movePointRight(2)
                        .compareTo(BigDecimal.valueOf(percent).multiply(BigDecimal.valueOf(counted)))
                > 0;
    }

    /** The command that corrects the counters in this scope, and the role that can run it. */
    String fix(Scope scope) {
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
