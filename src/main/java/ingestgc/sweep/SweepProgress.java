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
 * The counts of the jobs that a run has found, deleted, skipped or failed to delete so far. All threads update the
 * counts as they work, so {@link #result} is accurate even if an exception ends the run. A dry run also uses this
 * class.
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
     * Returns a snapshot of the run's totals.
     *
     * <p>A run keeps all jobs of a namespace that may have lost documents by accident (see {@link SkippedNamespaces}).
     * Those jobs count as skipped. In a real run they also count as eligible, because that figure is the sum of the
     * deleted, skipped and failed jobs. In a dry run, only the jobs that would be deleted count as eligible.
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

    /** Returns the number of jobs that the scan has found so far and passed to the worker threads for deletion. */
    public synchronized long found() {
        return found;
    }

    /** Returns the number of jobs that have been deleted, have been skipped by a worker or have failed. */
    public synchronized long finished() {
        return deleted + skipped + failed;
    }

    synchronized long deleted() {
        return deleted;
    }

    synchronized void addFound(long jobs) {
        found += jobs;
    }

    /**
     * Adds a committed batch to the run's totals. If several batches report that the same namespace's or organization's
     * job counter is negative, the lowest value is kept. Deletions only lower a counter, so the lowest value is the
     * latest.
     */
    synchronized void addCommitted(Committed batch) {
        deleted += batch.total();
        queued += batch.queued();
        batch.negativeCounters()
                .forEach(counter -> negativeCounters.merge(
                        counter.kind() + " " + counter.id(), counter, (a, b) -> a.value() < b.value() ? a : b));
    }

    /**
     * Checks that all of the run's deletions are known to be durable. A commit can be lost in a failover, or remain in
     * doubt if a synchronous standby does not respond. Any unconfirmed deletions are moved from the deleted count to
     * the failed count.
     *
     * @param confirmed the totals of the deletions that are known to be durable
     * @throws GaveUpException if any deletion is unconfirmed
     */
    public synchronized void requireConfirmed(Confirmed confirmed) {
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

    /**
     * Marks this run as a dry run. The number of eligible jobs is then reported as null until {@link #setForecast} is
     * called.
     */
    public synchronized void startDryRun() {
        dryRun = true;
    }

    /** Records the numbers of jobs that a dry run would delete and of webhook deliveries that it would queue. */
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
