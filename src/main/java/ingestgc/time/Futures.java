package ingestgc.time;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;

/** Starts work on other threads, and waits for it. */
public final class Futures {
    private Futures() {}

    /** For work that blocks, which the common pool has too few threads for. */
    public static CompletableFuture<Void> onNewThread(Runnable work) {
        return CompletableFuture.runAsync(work, task -> new Thread(task).start());
    }

    /** Throws the work's own exception or error, and not a wrapper around it. */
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
