package ingestgc.sweep;

import ingestgc.db.Database;
import ingestgc.db.GaveUpException;
import ingestgc.hold.Pause;
import ingestgc.rule.Rules;
import ingestgc.time.Deadline;
import ingestgc.time.Durations;
import ingestgc.watch.ChangeQueue;
import ingestgc.watch.ChangeQueue.CaughtUp;
import ingestgc.watch.Watch;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.function.Consumer;

/** Collects the scan's pages, and moves the cursor past what is dealt with. The caller holds the lease. */
public record Sweep(Database db, UUID run, Rules rules, SweepSettings settings, RecordSettings records) {
    public SweepResult run(Watch watch, Deadline deadline, Progress progress) {
        SweepResult result = watch.isOn()
                ? collectChanges(watch, deadline, progress)
                : collect(ScanKind.FULL, deadline, progress, jobs -> {});
        Duration lost = db.recovery().timeInTimeouts();
        if (result.stop() == StopReason.MAX_DURATION && lost.multipliedBy(2).compareTo(result.time()) > 0) {
            return result.endedBy(new GaveUpException(
                    "max-duration ended a run that spent over half of its time on statements that timed out"));
        }
        return result;
    }

    private SweepResult collectChanges(Watch watch, Deadline deadline, Progress progress) {
        long start = System.nanoTime();
        ChangeQueue changes = new ChangeQueue(db, run, rules);
        CaughtUp caughtUp = changes.catchUp(watch, settings.fullScanEvery(), deadline.share(0.5));
        SweepResult result = collect(
                ScanKind.CHANGES,
                deadline,
                progress,
                jobs -> changes.forget(jobs.stream().map(Candidate::id)));
        StopReason stop =
                result.stop() == StopReason.COMPLETE && !caughtUp.finished() ? StopReason.at(deadline) : result.stop();
        return new SweepResult(
                stop,
                result.jobs(),
                Durations.since(start),
                caughtUp.fullScan() ? ScanKind.FULL : ScanKind.CHANGES,
                result.shortfalls(),
                result.error());
    }

    private SweepResult collect(
            ScanKind kind, Deadline deadline, Progress progress, Consumer<List<Candidate>> afterPage) {
        ScanCursor cursor = new ScanCursor(db, rules.selection());
        String reached = cursor.read();
        Scan scan = new Scan(db, rules, kind, reached, settings.maxMissingDocuments());
        BatchRunner runner = new BatchRunner(db, run, new DeleteTransaction(rules, records));
        Workers workers = new Workers(db, runner, new Throttle(db, settings, deadline), settings.workers(), progress);
        Optional<Throwable> ended = Optional.empty();
        long start = System.nanoTime();
        try (workers) {
            while (ended.isEmpty() && scan.hasNext(jobsLeft(workers), deadline)) {
                long jobsLeft = jobsLeft(workers);
                Scan.Found found = scan.next(jobsLeft, deadline);
                progress.found().add(found.jobs().size());
                CandidatePage page = new CandidatePage(found.jobs());
                ended = workers.collect(
                        page, busy -> scan.readAhead(jobsLeft - found.jobs().size(), deadline, busy));
                if (ended.filter(cause -> !(cause instanceof SweepStoppedException))
                        .isPresent()) {
                    break;
                }
                String next = ended.isEmpty()
                        ? found.end()
                        : page.finishedUpTo().map(Candidate::id).orElse(reached);
                if (!next.equals(reached)) {
                    cursor.move(next, run);
                    reached = next;
                }
                if (!deadline.isCancelled()) {
                    afterPage.accept(found.jobs());
                }
                if (ended.isEmpty() && scan.stop(deadline) != StopReason.COMPLETE && Pause.isOn(db)) {
                    throw new SweepStoppedException(StopReason.PAUSED);
                }
            }
        } catch (RuntimeException | Error e) {
            ended = Optional.of(e);
        }
        JobCounts counts = JobCounts.sum(
                List.of(workers.jobs(), JobCounts.of(0, DocumentShortfall.skippedJobs(scan.shortfalls()), 0, 0)));
        SweepResult result = new SweepResult(
                scan.stop(deadline), counts, Durations.since(start), kind, scan.shortfalls(), Optional.empty());
        return ended.map(result::endedBy).orElse(result);
    }

    private long jobsLeft(Workers workers) {
        return settings.maxJobs() - workers.jobs().deleted();
    }
}
