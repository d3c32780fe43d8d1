package ingestgc.metrics;

import ingestgc.time.Durations;
import ingestgc.time.Futures;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/**
 * Reads the gauges for a scrape, without making it wait for a slow database. The scrape then gets their last values.
 */
public final class Refresher {
    private static final Duration MAX_WAIT = Duration.ofSeconds(1);

    /**
     * After a read that outlasted the scrape's patience, the database gets this many times as long to itself, within a
     * limit.
     */
    private static final int REST_FACTOR = 10;

    private static final Duration MAX_REST = Duration.ofMinutes(1);

    private final Runnable read;
    private CompletableFuture<Void> reading = CompletableFuture.completedFuture(null);
    private volatile long restUntil = System.nanoTime();

    public Refresher(Runnable read) {
        this.read = read;
    }

    /** There is one read at a time, so scrapes take at most one connection. */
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
