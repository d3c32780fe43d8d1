package ingestgc.sweep;

import ingestgc.db.Database;
import ingestgc.db.KeysetPager;
import ingestgc.db.KeysetPager.Window;
import ingestgc.db.Labelled;
import ingestgc.db.Sql;
import ingestgc.rule.EmptyJobs;
import ingestgc.rule.Rules;
import ingestgc.watch.ChangeQueue;

/** The set of jobs that a scan checks against the deletion rules. */
public enum ScanKind implements Labelled {
    /** A scan of every job in {@code ingest_job}. */
    FULL,
    /**
     * A scan of only the jobs in the {@link ChangeQueue}, which lists the finished jobs that have no documents. The
     * optional triggers of {@code sql/watch.sql} keep that list up to date.
     */
    CHANGES;

    KeysetPager windows(Database db, String cursor) {
        return this == FULL ? EmptyJobs.windowsOfAllJobs(db, cursor) : ChangeQueue.windows(db, cursor);
    }

    /**
     * Returns a subquery that selects every deletable job whose id is in {@code window}. The subquery may also select
     * other jobs, so the caller must still apply the rules.
     */
    Sql jobsIn(Window window, Rules rules) {
        return this == FULL ? EmptyJobs.possiblyEmptyIn(window) : ChangeQueue.jobsIn(window, rules);
    }
}
