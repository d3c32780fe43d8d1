package ingestgc.sweep;

import ingestgc.db.Database;
import ingestgc.db.Pause;
import ingestgc.host.Attempts;
import ingestgc.host.Watch;
import ingestgc.rule.Rules;
import ingestgc.sweep.Notes.CaughtUp;
import ingestgc.sweep.Scan.Page;
import ingestgc.time.Deadline;
import ingestgc.time.Durations;
import java.util.List;
import java.util.Optional;
import java.util.UUID;

/** Collects the scan's pages, and moves the cursor past what is dealt with. The caller holds the lease. */
public record Sweep(Database db, UUID run, Rules rules, SweepSettings settings, Keeping keeping) {
    public Swept run(Watch watch, Deadline deadline, Progress progress) {
        if (!watch.isOn()) {
            return collect(ScanKind.FULL, deadline, progress);
        }
        long start = System.nanoTime();
        Notes notes = new Notes(db, run, rules);
        CaughtUp caughtUp = notes.catchUp(watch, settings.fullScanEvery(), deadline.share(0.5));
        Swept swept = collect(ScanKind.CHANGES, deadline, progress);
        Stop stop = swept.stop() == Stop.COMPLETE && !caughtUp.wholly() ? Stop.at(deadline) : swept.stop();
        Optional<Throwable> error = swept.error();
        try {
            if (error.isEmpty() && !deadline.isCancelled()) {
                notes.forget(deadline);
            }
        } catch (RuntimeException e) {
            error = Optional.of(e);
        }
        return new Swept(stop, swept.tally(), Durations.since(start), caughtUp.scan(), swept.shortfalls(), error);
    }

    private Swept collect(ScanKind kind, Deadline deadline, Progress progress) {
        Cursor cursor = new Cursor(db, rules.selection());
        String reached = cursor.read();
        Scan scan = new Scan(db, rules, kind, reached, settings.maxMissingDocuments());
        Attempts attempts = new Attempts(db, run, new Collector(rules, run, keeping));
        Tally tally = Tally.NONE;
        Optional<Throwable> ended = Optional.empty();
        long start = System.nanoTime();
        try (Workers workers = new Workers(attempts, new Pace(db, settings, deadline), settings.workers(), progress)) {
            while (ended.isEmpty() && scan.hasNext(settings.maxJobs() - tally.deleted(), deadline)) {
                long allowance = settings.maxJobs() - tally.deleted();
                Page page = scan.next(allowance, deadline);

                Workers.Done done = workers.collect(
                        page.jobs(),
                        busy -> scan.readAhead(allowance - page.jobs().size(), deadline, busy));
                tally = Tally.sum(List.of(tally, done.tally()));
                ended = done.ended();
                String next = ended.isEmpty()
                        ? page.end()
                        : done.finished() == 0
                                ? reached
                                : page.jobs().get(done.finished() - 1).id();
                if (!next.equals(reached)
                        && ended.filter(cause -> !(cause instanceof Halt)).isEmpty()) {
                    cursor.move(next, run);
                    reached = next;
                }
                if (ended.isEmpty() && scan.stop(deadline) != Stop.COMPLETE && Pause.isOn(db)) {
                    throw new Halt(Stop.PAUSED);
                }
            }
        } catch (RuntimeException | Error e) {
            ended = Optional.of(e);
        }
        tally = Tally.sum(List.of(tally, Tally.of(0, Shortfall.skippedJobs(scan.shortfalls()), 0, 0)));
        Swept swept = new Swept(
                scan.stop(deadline), tally, Durations.since(start), kind, scan.shortfalls(), Optional.empty());
        return ended.map(swept::endedBy).orElse(swept);
    }
}
