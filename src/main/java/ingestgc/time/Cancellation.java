package ingestgc.time;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;

/**
 * A request to stop, which wakes every thread that sleeps on it, and the monotonic clock of time budgets. Cancelling
 * interrupts no thread: work checks for the request between steps.
 */
public class Cancellation {
    private final CountDownLatch cancelled = new CountDownLatch(1);
    private final CompletableFuture<Boolean> delayedTasks = new CompletableFuture<>();

    public void cancel() {
        cancelled.countDown();
        delayedTasks.complete(true);
    }

    /** Runs the task when this long has passed since cancellation. */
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

    /** Sleeps for the duration; false if cancellation cut it short. */
    public boolean sleep(Duration duration) {
        try {
            return !cancelled.await(duration.toNanos(), TimeUnit.NANOSECONDS);
        } catch (InterruptedException e) {
            cancel();
            return false;
        }
    }
}
