package ingestgc.rule;

import static ingestgc.host.HostTables.DOCUMENT;
import static ingestgc.host.HostTables.JOB;

import ingestgc.db.Database;
import ingestgc.db.KeysetPager;
import ingestgc.db.KeysetPager.Window;
import ingestgc.db.Sql;
import ingestgc.host.HostTables;

/**
 * Builds the queries that search {@code ingest_job} for jobs without documents, one range of ids at a time. The queries
 * are a cheap first filter, which removes most but not all of the jobs that have documents.
 */
public final class EmptyJobs {
    /**
     * The template of a subquery that finds the jobs without documents in a range of job ids. The result may also
     * include some jobs that have documents. {@link Rules#empty} filters those jobs out later.
     *
     * <p>The subquery reads the documents of the whole range together, in an anti-join. With one or two documents per
     * job, that is cheaper than an index lookup for each job. With many documents per job, it would cost far more. The
     * subquery therefore reads at most {@code limit} documents per range, which is why the result is not exact.
     */
    private static final String MAYBE_EMPTY = """
            (select {columns} from public.ingest_job j
             where {jobs} and not exists (
                 select from (select "ingestJobId" from public.document d where {documents} order by 1 limit {limit}) d
                 where d."ingestJobId" = j.id)
             order by j.id offset 0)
            """;

    private EmptyJobs() {}

    public static KeysetPager windowsOfAllJobs(Database db, String cursor) {
        return new KeysetPager(db, JOB, JOB.ID, cursor);
    }

    /**
     * Returns a subquery that selects every job in {@code window} that has no documents. The subquery may also select
     * some jobs that do have documents.
     */
    public static Sql possiblyEmptyIn(Window window) {
        return Sql.of(MAYBE_EMPTY)
                .with("columns", HostTables.ruleColumns(JOB))
                .with("jobs", window.contains(JOB.ID))
                .with("documents", window.contains(DOCUMENT.INGEST_JOB_ID))
                .with("limit", window.size() + window.size() / 4);
    }
}
