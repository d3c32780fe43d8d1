package ingestgc.sweep;

import ingestgc.db.Database;
import ingestgc.rule.Rules;
import ingestgc.sweep.Scan.Page;
import ingestgc.time.Deadline;
import ingestgc.time.Durations;
import java.util.List;
import java.util.Optional;
import java.util.UUID;

/** Collects the scan's pages, and moves the cursor past each. The caller holds the lease. */
public record Sweep(Database db, UUID run, Rules rules, SweepSettings settings) {
    public Swept run(Deadline deadline, Progress progress) {
        Cursor cursor = new Cursor(db, rules.selection());
        String reached = cursor.read();
        Scan scan = new Scan(db, rules, reached);
        Tally tally = Tally.NONE;
        long start = System.nanoTime();
        try (Workers workers = new Workers(
                new Collector(db, rules, run),
                new Pace(db, settings, deadline),
                settings.workers(),
                deadline,
                progress)) {
            while (scan.hasNext(settings.maxJobs() - tally.deleted(), deadline)) {
                Page page = scan.next(settings.maxJobs() - tally.deleted(), deadline);
                progress.found().add(page.jobs().size());
                Workers.Done done = workers.collect(page.jobs());
                tally = Tally.sum(List.of(tally, done.tally()));
                if (!done.isWhole()) {
                    return new Swept(Stop.at(deadline), tally, Durations.since(start), done.error());
                }
                if (!page.end().equals(reached)) {
                    cursor.move(page.end(), run);
                    reached = page.end();
                }
            }
            return new Swept(scan.stop(deadline), tally, Durations.since(start), Optional.empty());
        } catch (RuntimeException e) {
            return new Swept(Stop.ERROR, tally, Durations.since(start), Optional.of(e));
        }
    }
}
