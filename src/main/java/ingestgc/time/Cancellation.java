package ingestgc.time;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;

/**
 * A signal that asks running tasks to stop. Calling {@link #cancel} wakes every thread that is in {@link #sleep}. It
 * does not interrupt threads, so a long task must check {@link #isCancelled} regularly. This class also supplies the
 * monotonic clock that {@link Deadline} uses.
 */
public class Cancellation {
    private final CountDownLatch cancelled = new CountDownLatch(1);
    private final CompletableFuture<Boolean> delayedTasks = new CompletableFuture<>();

    public void cancel() {
        cancelled.countDown();
        delayedTasks.complete(true);
    }

    /** Schedules {@code task} to run {@code delay} after {@link #cancel} is called. */
    public void runAfterCancellation(Duration delay, Runnable task) {
        Future<?> unused = delayedTasks.thenRunAsync(
                task, CompletableFuture.delayedExecutor(delay.toMillis(), TimeUnit.MILLISECONDS));
    }

    public boolean isCancelled() {
        return cancelled.getCount() == 0;
    }

    public long nanoTime() {
        return System.nanoTime();
    }

    /**
     * Sleeps for {@code duration}, and returns false if cancellation ended the sleep early. Interrupting the sleeping
     * thread has the same effect as calling {@link #cancel}.
     */
    public boolean sleep(Duration duration) {
        try {
            return !cancelled.await(duration.toNanos(), TimeUnit.NANOSECONDS);
        } catch (InterruptedException e) {
            cancel();
            return false;
        }
    }
}
