package ingestgc.sweep;

import ingestgc.db.Database;
import ingestgc.db.GaveUpException;
import ingestgc.hold.Pause;
import ingestgc.rule.MissingDocuments;
import ingestgc.rule.Rules;
import ingestgc.rule.SkippedNamespaces;
import ingestgc.time.Deadline;
import ingestgc.time.Durations;
import ingestgc.watch.ChangeQueue;
import ingestgc.watch.ChangeQueue.CaughtUp;
import ingestgc.watch.Watch;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.function.Consumer;

/** Collects the scan's pages one after another, and moves the cursor past each. The caller has the lease. */
public record Sweep(
        Database db,
        UUID run,
        Rules rules,
        MissingDocuments missingDocuments,
        SweepSettings settings,
        Bookkeeping bookkeeping,
        SweepProgress progress) {
    /** Returns why it stopped. */
    public StopReason run(Watch watch, Deadline deadline) {
        long start = System.nanoTime();
        try {
            StopReason stop =
                    watch.isOn() ? collectChanges(watch, deadline) : collect(ScanKind.FULL, deadline, jobs -> {});
            if (stop == StopReason.MAX_DURATION && db.recovery().shareInTimeouts(Durations.since(start)) > 0.5) {
                throw new GaveUpException(
                        "max-duration ended a run that spent over half of its time on statements that timed out");
            }
            return stop;
        } finally {
            progress.setTime(Durations.since(start));
        }
    }

    /** With the watch, it first brings the queue of changed jobs up to date, and then scans only that queue. */
    private StopReason collectChanges(Watch watch, Deadline deadline) {
        ChangeQueue changes = new ChangeQueue(db, run);
        CaughtUp caughtUp = changes.catchUp(watch, settings.fullScanEvery(), deadline.half());
        // The report says "full" if refilling the queue took a full scan.
        progress.setScan(caughtUp.fullScan() ? ScanKind.FULL : ScanKind.CHANGES);
        StopReason stop = collect(
                ScanKind.CHANGES, deadline, jobs -> changes.forget(jobs.stream().map(Candidate::id)));
        return stop == StopReason.COMPLETE && !caughtUp.finished() ? StopReason.at(deadline) : stop;
    }

    private StopReason collect(ScanKind kind, Deadline deadline, Consumer<List<Candidate>> afterPage) {
        ScanCursor cursor = new ScanCursor(db, rules.selection());
        SkippedNamespaces missing = new SkippedNamespaces(missingDocuments, deadline);
        Scan scan = new Scan(db, rules, kind, cursor.position(), missing);
        BatchRunner runner = new BatchRunner(db, run, new DeleteTransaction(rules, bookkeeping));
        try (Workers workers =
                new Workers(db, runner, new Throttle(db, settings, deadline), settings.workers(), progress)) {
            while (scan.mayHaveMore(jobsLeft(), deadline)) {
                // 1. Read a page of candidates.
                Scan.Page page = scan.next(jobsLeft(), deadline);
                long leftAfterPage = jobsLeft() - page.jobs().size();
                progress.addFound(page.jobs().size());

                // 2. Delete them in batches, and meanwhile read the next page.
                Batcher batches = new Batcher(page.jobs());
                Optional<StopReason> stopped =
                        workers.collect(batches, busy -> scan.readAhead(leftAfterPage, deadline, busy));

                // 3. Store how far that got.
                cursor.moveTo(
                        stopped.isEmpty() ? page.end() : batches.finishedUpTo().orElse(cursor.position()), run);
                if (!deadline.isCancelled()) {
                    afterPage.accept(page.jobs());
                }
                if (stopped.isPresent()) {
                    return stopped.get();
                } else if (!scan.isComplete() && Pause.isOn(db)) {
                    return StopReason.PAUSED;
                }
            }
            return scan.stopReason(deadline);
        } finally {
            progress.setMissing(missing.summary());
        }
    }

    private long jobsLeft() {
        return settings.maxJobs() - progress.deleted();
    }
}
