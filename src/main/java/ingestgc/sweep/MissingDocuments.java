package ingestgc.sweep;

import static ingestgc.db.TransactionProfile.LONG_INDEXED;
import static ingestgc.host.HostTables.JOB;
import static java.util.stream.Collectors.toSet;
import static org.jooq.impl.DSL.selectCount;
import static org.jooq.impl.DSL.selectOne;

import ingestgc.db.Chunks;
import ingestgc.db.Database;
import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import ingestgc.rule.Rules;
import ingestgc.time.Deadline;
import java.math.BigDecimal;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.ToLongFunction;
import org.jooq.Table;
import org.jspecify.annotations.Nullable;

/**
 * Keeps the jobs of a namespace in which more than {@code max-missing-documents} of the counted documents do not
 * exist. Agentset lowers {@code totalDocuments} when it deletes a document, but a TRUNCATE or an unfinished restore
 * does not.
 */
public final class MissingDocuments {
    /** What {@code explain} calls a job that is kept by this. */
    public static final String REASON = "missing-documents";

    public static final String DESCRIPTION =
            "its namespace lacks documents that Agentset counts, so it may only look empty";

    /** Fewer missing documents than this, in all namespaces that lack too many, are ordinary drift. */
    private static final int FEW_DOCUMENTS = 100;

    /**
     * If a namespace has fewer garbage jobs than this, and they are at most a tenth of its jobs, {@link #SAMPLE}
     * existing documents are enough for it to pass.
     */
    private static final int FEW_JOBS = 100;

    /** Counting all documents of every namespace each hour would cost more than the scan. */
    private static final int SAMPLE = 1_000;

    /**
     * A namespace that has passed is counted again in the same run only if {@code document} was truncated, or if it has
     * fewer documents left than this.
     */
    private static final int RECHECK = 10;

    /** The files of {@code document} and its partitions, which a TRUNCATE replaces. */
    private static final Sql DOCUMENT_FILES = Sql.of("""
            select concat(pg_relation_filenode('public.document'),
                          array(select pg_relation_filenode(relid) from pg_partition_tree('public.document')))""");

    /** Counting stops as soon as there are enough, so the count is exact wherever it falls short. */
    private static final String SHORTFALLS = """
            select n.id as namespace, n."organizationId" as organization, counted, counted - present as missing, 0 as jobs,
                   n.status = 'ACTIVE' and not exists (
                       select from public.ingest_job j where j."namespaceId" = n.id and ({finished}) is not true offset 0) as at_rest
            from {namespaces} n, greatest(0, n."totalDocuments") counted,
                 lateral (select least(ceil(counted * (100 - {percent}::numeric) / 100),
                                       case when passed then {recheck}
                                            when garbage < {fewJobs} and 10 * garbage <= greatest(0, "totalIngestJobs") then {sample} end)::int as enough) needed,
                 lateral (select count(*) as present from (select from public.document where "namespaceId" = n.id limit enough) d) found
            where present < enough
            """;

    private final Database db;
    private final Rules rules;
    private final double percent;
    private final Deadline deadline;
    private final Map<String, DocumentShortfall> skipped = new TreeMap<>();

    private final Set<String> passed = new HashSet<>();

    /** What {@link #DOCUMENT_FILES} was when those passed. */
    private String documentFiles = "";

    /**
     * Caches {@link #manyAreMissing()}. True lasts for the run. False is dropped at each page, since documents can
     * vanish in mid-run.
     */
    private @Nullable Boolean manyAreMissing;

    /** A count that outlasts the deadline times out. */
    public MissingDocuments(Database db, Rules rules, double percent, Deadline deadline) {
        this.deadline = deadline;
        this.db = db;
        this.rules = rules;
        this.percent = percent;
    }

    /**
     * Judges the namespaces in which a scan has found garbage, and returns those that must be skipped.
     *
     * @param garbage how many jobs it found in each
     * @param scanIsComplete whether those are all of their garbage jobs
     */
    public Set<String> namespacesToSkip(Map<String, Long> garbage, boolean scanIsComplete) {
        if (percent < 100 && !garbage.isEmpty()) {
            forgetStaleAnswers();
            Chunks.each(garbage.keySet().stream().filter(id -> !skipped.containsKey(id)), 5_000, ids -> {
                // Before the scan is complete, any namespace may turn out to have much garbage.
                shortfallsOf(ids, id -> scanIsComplete ? garbage.getOrDefault(id, 0L) : FEW_JOBS).stream()
                        .filter(one -> scanIsComplete || !passesOnSample(one))
                        .filter(one -> !one.atRest() || one.missing() >= FEW_DOCUMENTS || manyAreMissing())
                        .forEach(one -> skipped.put(one.namespace(), one));
                ids.stream().filter(id -> !skipped.containsKey(id)).forEach(passed::add);
            });
        }
        garbage.forEach((id, jobs) -> skipped.computeIfPresent(id, (same, one) -> one.skipping(jobs)));
        return garbage.keySet().stream().filter(skipped::containsKey).collect(toSet());
    }

    private void forgetStaleAnswers() {
        if (Boolean.FALSE.equals(manyAreMissing)) {
            manyAreMissing = null;
        }
        String files = DOCUMENT_FILES.one(db, String.class);
        if (!files.equals(documentFiles)) {
            passed.clear();
            documentFiles = files;
        }
    }

    List<DocumentShortfall> shortfalls() {
        return List.copyOf(skipped.values());
    }

    /** Whether a namespace would have passed on the sample, had the scan already known how little garbage it has. */
    private boolean passesOnSample(DocumentShortfall one) {
        if (one.counted() - one.missing() < SAMPLE) {
            return false;
        }
        Table<?> some = selectOne()
                .from(JOB)
                .where(JOB.NAMESPACE_ID.eq(one.namespace()), rules.aboutJob())
                .limit(FEW_JOBS)
                .asTable();
        long garbage = Sql.of(selectCount().from(some)).one(counting(), Long.class);
        return shortfallsOf(List.of(one.namespace()), id -> garbage).isEmpty();
    }

    /**
     * A small shortfall counts only if many documents are missing in all. So this adds up the shortfalls of all
     * namespaces at rest, whatever the run's lists. It judges each as if it had no garbage, and so by the sample.
     */
    private boolean manyAreMissing() {
        if (manyAreMissing == null) {
            Sql all = shortfallsAmong(
                    Sql.of("(select {columns}, 0 as garbage, false as passed from public.namespace offset 0)"));
            manyAreMissing = Sql.of(
                            "select coalesce(sum(missing), 0) >= {few} from (select missing from ({all}) s where at_rest limit {few}) s")
                    .with("all", all)
                    .with("few", FEW_DOCUMENTS)
                    .one(counting(), Boolean.class);
        }
        return manyAreMissing;
    }

    private List<DocumentShortfall> shortfallsOf(List<String> ids, ToLongFunction<String> garbage) {
        record Asked(String id, long garbage, boolean passed) {}
        List<Asked> asked = ids.stream()
                .map(id -> new Asked(id, garbage.applyAsLong(id), passed.contains(id)))
                .toList();
        Sql namespaces = Sql.of("""
                (select n.*, garbage, passed
                 from {asked} asked, lateral (select {columns} from public.namespace where id = asked.id offset 0) n)""");
        return shortfallsAmong(namespaces.with("asked", Sql.table(Asked.class, asked)))
                .list(counting(), DocumentShortfall.class);
    }

    private Sql shortfallsAmong(Sql namespaces) {
        Sql columns = Sql.of("id, \"organizationId\", status, \"totalDocuments\", \"totalIngestJobs\"");
        return Sql.of(SHORTFALLS)
                .with("namespaces", namespaces.with("columns", columns))
                .with("finished", Rules.finished())
                .with("percent", BigDecimal.valueOf(percent))
                .with("fewJobs", FEW_JOBS)
                .with("sample", SAMPLE)
                .with("recheck", RECHECK);
    }

    private SqlExecutor counting() {
        return db.under(LONG_INDEXED.endingWithin(deadline.remaining()));
    }
}
