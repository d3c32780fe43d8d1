package ingestgc.sweep;

import ingestgc.db.Database;
import ingestgc.db.KeysetPager;
import ingestgc.db.KeysetPager.Window;
import ingestgc.db.Labelled;
import ingestgc.db.Sql;
import ingestgc.rule.EmptyJobs;
import ingestgc.rule.Rules;
import ingestgc.watch.ChangeQueue;

/** Which jobs a scan checks against the rules. */
public enum ScanKind implements Labelled {
    /** All of them. */
    FULL,
    /** Those that the watch has noted. */
    CHANGES;

    KeysetPager windows(Database db, String cursor) {
        return this == FULL ? EmptyJobs.windowsOfAllJobs(db, cursor) : ChangeQueue.windows(db, cursor);
    }

    /** A subquery that has at least all garbage of the window. */
    Sql jobsIn(Window window, Rules rules) {
        return this == FULL ? EmptyJobs.possiblyEmptyIn(window) : ChangeQueue.jobsIn(window, rules);
    }
}
