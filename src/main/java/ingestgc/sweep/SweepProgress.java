package ingestgc.sweep;

import ingestgc.batch.BatchOutcome.Committed;
import ingestgc.batch.BatchOutcome.NegativeCounter;
import ingestgc.db.CommitResolver.Confirmed;
import ingestgc.db.GaveUpException;
import ingestgc.rule.SkippedNamespaces;
import ingestgc.sweep.DryRun.NamespaceForecast;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * Counts what a sweep or a dry run has done so far. All threads add to it as they go, so its {@link #result} is true
 * even if an exception ends the sweep.
 */
public final class SweepProgress {
    private final Map<String, NegativeCounter> negativeCounters = new TreeMap<>();
    private long found;
    private long deleted;
    private long skipped;
    private long failed;
    private long queued;
    private boolean dryRun;
    private @Nullable Long forecast;
    private Duration time = Duration.ZERO;
    private ScanKind scan = ScanKind.FULL;
    private SkippedNamespaces.Summary missing = SkippedNamespaces.Summary.NONE;

    /**
     * Jobs that are skipped for missing documents never reach the workers. A dry run does not count them as eligible.
     */
    public synchronized SweepResult result() {
        long withheld = missing.jobs();
        return new SweepResult(
                dryRun ? forecast : Long.valueOf(finished() + withheld),
                deleted,
                skipped + withheld,
                failed,
                queued,
                List.copyOf(negativeCounters.values()),
                time.toMillis(),
                scan,
                missing);
    }

    /** How many jobs the scan has handed to the workers. */
    public synchronized long found() {
        return found;
    }

    /** How many of those are deleted, skipped or failed. */
    public synchronized long finished() {
        return deleted + skipped + failed;
    }

    synchronized long deleted() {
        return deleted;
    }

    synchronized void addFound(long jobs) {
        found += jobs;
    }

    /** Of two values of one negative counter, the lower is kept, since it is the later. */
    synchronized void addCommitted(Committed batch) {
        deleted += batch.total();
        queued += batch.queued();
        batch.negativeCounters()
                .forEach(counter -> negativeCounters.merge(
                        counter.kind() + " " + counter.id(), counter, (a, b) -> a.value() < b.value() ? a : b));
    }

    /** Counts the deletions that the database has not confirmed as failed, and throws if there are any. */
    public synchronized void keepOnly(Confirmed confirmed) {
        long doubtful = deleted - confirmed.jobs();
        if (doubtful > 0) {
            deleted -= doubtful;
            failed += doubtful;
            queued = confirmed.queued();
            throw new GaveUpException(doubtful + " deletions were committed, but " + confirmed.doubt());
        }
    }

    synchronized void addSkipped(long jobs) {
        skipped += jobs;
    }

    synchronized void addFailed(long jobs) {
        failed += jobs;
    }

    /** Nothing is known to be eligible until there is a forecast. */
    public synchronized void startDryRun() {
        dryRun = true;
    }

    /** What a dry run would delete and queue. */
    synchronized void setForecast(Collection<NamespaceForecast> namespaces) {
        dryRun = true;
        forecast = namespaces.stream().mapToLong(NamespaceForecast::eligible).sum();
        queued = namespaces.stream().mapToLong(NamespaceForecast::webhooks).sum();
    }

    synchronized void setMissing(SkippedNamespaces.Summary namespaces) {
        missing = namespaces;
    }

    synchronized void setScan(ScanKind kind) {
        scan = kind;
    }

    synchronized void setTime(Duration total) {
        time = total;
    }
}
