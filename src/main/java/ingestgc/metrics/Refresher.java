package ingestgc.metrics;

import ingestgc.time.Durations;
import ingestgc.time.Futures;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/**
 * Refreshes the Prometheus gauges from the database when the metrics are scraped. If the database is slow, the scrape
 * stops waiting and reports the previous values.
 */
public final class Refresher {
    private static final Duration MAX_WAIT = Duration.ofSeconds(1);

    /**
     * The multiplier for the delay that follows a slow read of the metrics from the database. The delay reduces the
     * load on a slow database. For example, after a read that took 2 seconds, no new read starts for 20 seconds. A read
     * is slow if it takes longer than {@link #MAX_WAIT}. The delay never exceeds {@link #MAX_REST}.
     */
    private static final int REST_FACTOR = 10;

    private static final Duration MAX_REST = Duration.ofMinutes(1);

    private final Runnable read;
    private CompletableFuture<Void> reading = CompletableFuture.completedFuture(null);
    private volatile long restUntil = System.nanoTime();

    public Refresher(Runnable read) {
        this.read = read;
    }

    /**
     * Starts reading the gauges from the database, and waits up to {@link #MAX_WAIT} for the read to finish. Does
     * nothing if another read is in progress, so that Prometheus scrapes use at most one connection. Also does nothing
     * for a while after a slow read (see {@link #REST_FACTOR}).
     */
    public synchronized void refresh() {
        if (reading.isDone() && System.nanoTime() - restUntil >= 0) {
            reading = Futures.onNewThread(this::readAndRest);
            Futures.join(reading.copy().completeOnTimeout(null, MAX_WAIT.toMillis(), TimeUnit.MILLISECONDS));
        }
    }

    private void readAndRest() {
        long start = System.nanoTime();
        read.run();
        if (Durations.hasPassed(MAX_WAIT, start)) {
            restUntil = System.nanoTime()
                    + Durations.min(MAX_REST, Durations.since(start).multipliedBy(REST_FACTOR))
                            .toNanos();
        }
    }
}
