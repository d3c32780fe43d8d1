package ingestgc.lab;

import ingestgc.time.Cancellation;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicLong;

/** A command's clock, which a test can move forward to end a budget when it chooses. */
public final class SteppedClock extends Cancellation {
    private final AtomicLong ahead = new AtomicLong();

    public void step(Duration time) {
        ahead.addAndGet(time.toNanos());
    }

    @Override
    public long nanoTime() {
        return System.nanoTime() + ahead.get();
    }

    @Override
    public boolean sleep(Duration duration) {
        long end = nanoTime() + duration.toNanos();
        while (end - nanoTime() > 0 && super.sleep(Duration.ofNanos(Math.min(end - nanoTime(), 5_000_000)))) {}
        return !isCancelled();
    }
}
