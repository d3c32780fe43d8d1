package ingestgc.rule;

import static ingestgc.host.HostTables.DOCUMENT;
import static ingestgc.host.HostTables.JOB;

import ingestgc.db.Database;
import ingestgc.db.KeysetPager;
import ingestgc.db.KeysetPager.Window;
import ingestgc.db.Sql;
import ingestgc.host.HostTables;

/** Reads {@code ingest_job} a window of ids at a time, and leaves out most of the jobs that have documents. */
public final class EmptyJobs {
    /**
     * Where jobs have a document or two, one join with the window's documents is cheaper than the rule's index probe
     * for each job. Where they have many, the join would cost far more. So it reads only a limited number of documents,
     * and the rule's probe decides for the jobs that are left.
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

    /** A subquery that has at least every job of the window which has no documents. */
    public static Sql possiblyEmptyIn(Window window) {
        return Sql.of(MAYBE_EMPTY)
                .with("columns", HostTables.ruleColumns(JOB))
                .with("jobs", window.contains(JOB.ID))
                .with("documents", window.contains(DOCUMENT.INGEST_JOB_ID))
                .with("limit", window.size() + window.size() / 4);
    }
}
