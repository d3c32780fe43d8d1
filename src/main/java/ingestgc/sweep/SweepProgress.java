package ingestgc.sweep;

import ingestgc.sweep.BatchOutcome.Committed;
import ingestgc.sweep.SweepResult.NegativeCounter;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/**
 * Counts what a sweep or a dry run has done so far. All threads add to it as they go, so its {@link #result} is true
 * even if an exception ends the sweep.
 */
public final class SweepProgress {
    private final Map<String, NegativeCounter> negativeCounters = new TreeMap<>();
    private long found;
    private long finished;
    private long eligible;
    private long deleted;
    private long skipped;
    private long failed;
    private long queued;
    private Duration time = Duration.ZERO;
    private ScanKind scan = ScanKind.FULL;
    private List<DocumentShortfall> shortfalls = List.of();

    public synchronized SweepResult result() {
        return new SweepResult(
                eligible,
                deleted,
                skipped,
                failed,
                queued,
                List.copyOf(negativeCounters.values()),
                time.toMillis(),
                scan,
                shortfalls);
    }

    /** How many jobs the scan has handed to the workers. */
    public synchronized long found() {
        return found;
    }

    /** How many of those are deleted, skipped or failed. */
    public synchronized long finished() {
        return finished;
    }

    synchronized long deleted() {
        return deleted;
    }

    synchronized void addFound(long jobs) {
        found += jobs;
    }

    /** Of two values of one negative counter, the lower is kept, since it is the later. */
    synchronized void addCommitted(Committed batch) {
        finished += batch.total();
        eligible += batch.total();
        deleted += batch.total();
        queued += batch.queued();
        batch.negativeCounters()
                .forEach(counter -> negativeCounters.merge(
                        counter.kind() + " " + counter.id(), counter, (a, b) -> a.value() < b.value() ? a : b));
    }

    synchronized void addSkipped(long jobs) {
        finished += jobs;
        eligible += jobs;
        skipped += jobs;
    }

    synchronized void addFailed(long jobs) {
        finished += jobs;
        eligible += jobs;
        failed += jobs;
    }

    /** What a dry run would delete and queue. */
    synchronized void addForecast(long jobs, long deliveries) {
        eligible += jobs;
        queued += deliveries;
    }

    /** A dry run does not count the jobs of these namespaces as eligible. */
    synchronized void addShortfalls(List<DocumentShortfall> namespaces, boolean dryRun) {
        long jobs = namespaces.stream().mapToLong(DocumentShortfall::jobs).sum();
        shortfalls = namespaces;
        skipped += jobs;
        eligible += dryRun ? 0 : jobs;
    }

    synchronized void setScan(ScanKind kind) {
        scan = kind;
    }

    synchronized void setTime(Duration total) {
        time = total;
    }
}
