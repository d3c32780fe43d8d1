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
 * The running totals of a sweep or a dry run. All threads update the totals as they work, so {@link #result} is
 * accurate even if an exception ends the sweep.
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
     * Returns a snapshot of the totals. Jobs in namespaces with missing documents count as skipped, although they never
     * reach the workers. A real run also counts those jobs as eligible, but a dry run does not.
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

    /** Returns the number of jobs that the scan has passed to the workers. */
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
     * Adds a committed batch to the totals. If several batches report the same negative counter, the lowest value is
     * kept, because deletions only lower a counter and that value is therefore the latest.
     */
    synchronized void addCommitted(Committed batch) {
        deleted += batch.total();
        queued += batch.queued();
        batch.negativeCounters()
                .forEach(counter -> negativeCounters.merge(
                        counter.kind() + " " + counter.id(), counter, (a, b) -> a.value() < b.value() ? a : b));
    }

    /**
     * Reduces the count of deleted jobs to the number in {@code confirmed}, and counts the rest as failed. A committed
     * deletion can be unconfirmed after a failover, or if a synchronous standby does not respond.
     *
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
