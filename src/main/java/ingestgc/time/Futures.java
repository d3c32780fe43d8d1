package ingestgc.time;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;

/** Utility methods that start work on another thread and wait for its result. */
public final class Futures {
    private Futures() {}

    /**
     * Runs {@code work} on a new thread. Use this method for work that blocks, because such work could occupy all the
     * threads of the common fork-join pool.
     */
    public static CompletableFuture<Void> onNewThread(Runnable work) {
        return CompletableFuture.runAsync(work, task -> new Thread(task).start());
    }

    /**
     * Waits for {@code work} to complete and returns its result. If the work threw an unchecked exception or an error,
     * rethrows it without the {@link CompletionException} wrapper.
     */
    public static <T> T join(CompletableFuture<T> work) {
        try {
            return work.join();
        } catch (CompletionException e) {
            if (e.getCause() instanceof Error error) {
                throw error;
            }
            throw e.getCause() instanceof RuntimeException cause ? cause : e;
        }
    }
}
