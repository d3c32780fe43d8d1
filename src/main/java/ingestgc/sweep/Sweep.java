package ingestgc.sweep;

import ingestgc.batch.BatchRunner;
import ingestgc.batch.Candidate;
import ingestgc.batch.StopReason;
import ingestgc.db.CommitResolver;
import ingestgc.db.Database;
import ingestgc.db.GaveUpException;
import ingestgc.rule.MissingDocuments;
import ingestgc.rule.Rules;
import ingestgc.rule.SkippedNamespaces;
import ingestgc.time.Deadline;
import ingestgc.time.Durations;
import ingestgc.watch.ChangeQueue;
import ingestgc.watch.ChangeQueue.CaughtUp;
import ingestgc.watch.Watch;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.LongSupplier;
import org.jooq.Condition;

/**
 * The phase of a run that finds and deletes jobs. It reads pages of deletable jobs from a {@link Scan}, deletes them in
 * batches, and saves the scan's position after each page. The caller must hold the lease, the lock that lets only one
 * run delete jobs.
 */
public record Sweep(
        Database db,
        CommitResolver commits,
        Rules rules,
        MissingDocuments missingDocuments,
        SweepSettings settings,
        Bookkeeping bookkeeping,
        Condition settingsAreCurrent,
        SweepProgress progress) {
    private static final int MAX_SET_ASIDE = 50_000;

    /**
     * Finds and deletes jobs, and returns the reason for stopping. If the optional triggers that record changes to jobs
     * ({@code watch}) are working, only the jobs in the {@link ChangeQueue} are checked instead of all jobs.
     */
    public StopReason run(Watch watch, Deadline deadline) {
        long start = System.nanoTime();
        StopCheck stopCheck = new StopCheck(db, settingsAreCurrent);
        try {
            StopReason stop = watch.isOn()
                    ? collectChanges(watch, deadline, stopCheck)
                    : collect(ScanKind.FULL, deadline, stopCheck, jobs -> {});
            if (deadline.isOver()
                    && !deadline.isCancelled()
                    && db.recovery().shareInTimeouts(Durations.since(start)) > 0.5) {
                throw new GaveUpException("the run reached max-duration after spending over half of its time"
                        + " on statements that timed out");
            }
            return stop;
        } finally {
            progress.setTime(Durations.since(start));
        }
    }

    /**
     * Deletes jobs by scanning only the {@link ChangeQueue}, the trigger-maintained list of finished jobs without
     * documents. Brings that list up to date first, and returns the reason for stopping.
     */
    private StopReason collectChanges(Watch watch, Deadline deadline, StopCheck stopCheck) {
        ChangeQueue changes = new ChangeQueue(db, commits.run());
        CaughtUp caughtUp = changes.catchUp(watch, settings.fullScanEvery(), deadline.half(), stopCheck::mustStop);
        // Report the scan as "full" if updating the queue required a full scan of the jobs.
        progress.setScan(caughtUp.fullScan() ? ScanKind.FULL : ScanKind.CHANGES);
        StopReason stop = stopCheck
                .reason()
                .orElseGet(() -> collect(
                        ScanKind.CHANGES,
                        deadline,
                        stopCheck,
                        jobs -> changes.forget(jobs.stream().map(Candidate::id))));
        return stop == StopReason.COMPLETE && !caughtUp.finished() ? StopReason.at(deadline) : stop;
    }

    private StopReason collect(
            ScanKind kind, Deadline deadline, StopCheck stopCheck, Consumer<List<Candidate>> afterPage) {
        ScanCursor cursor = new ScanCursor(db, rules.selection());
        SkippedNamespaces missing =
                new SkippedNamespaces(missingDocuments, rules.selection().scope(), deadline);
        Scan scan = new Scan(db, rules, kind, cursor.position(), missing);
        BatchRunner runner = new BatchRunner(commits, new CollectTransaction(rules, bookkeeping, settingsAreCurrent));
        Workers workers = new Workers(
                db,
                runner,
                new Throttle(db, settings, deadline, stopCheck),
                settings.workers(),
                new SweepLog(db, progress));
        LongSupplier jobsLeft = () -> settings.maxJobs() - progress.deleted() - workers.jobsSetAside();
        try {
            while (scan.mayHaveMore(jobsLeft.getAsLong(), deadline)) {
                // 1. Read a page of candidates.
                Scan.Page page = scan.next(jobsLeft.getAsLong(), deadline);
                progress.addFound(page.jobs().size());

                // 2. Delete the candidates in batches, and move the cursor past those that were reached.
                int reached = workers.firstPass(page.jobs());
                cursor.moveTo(page.cursorAfter(reached).orElse(cursor.position()), commits.run());

                // 3. Retry the organizations that were locked or failed. This happens when the scan is complete, or
                // earlier if the limit on postponed jobs or max-jobs has been reached.
                if (scan.isComplete()) {
                    workers.secondPass(deadline);
                } else if (jobsLeft.getAsLong() <= 0 || workers.jobsSetAside() >= MAX_SET_ASIDE) {
                    workers.secondPass(deadline.half());
                }
                if (!deadline.isCancelled()) {
                    afterPage.accept(page.jobs());
                }
                if (workers.stopReason().isPresent()) {
                    return workers.stopReason().get();
                } else if (!scan.isComplete() && stopCheck.mustStop()) {
                    return stopCheck.reason().orElseThrow();
                }
            }
            StopReason stop = scan.stopReason(deadline);
            return stop == StopReason.COMPLETE && workers.ranOutOfTime() ? StopReason.at(deadline) : stop;
        } finally {
            workers.abandon();
            progress.setMissing(missing.summary());
        }
    }
}
