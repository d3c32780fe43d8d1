package ingestgc.sender;

import java.net.InetAddress;
import java.net.UnknownHostException;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import okhttp3.Dns;

/**
 * A DNS resolver that abandons a lookup when a deadline passes. The system's resolver cannot be interrupted, so each
 * lookup runs on its own daemon thread, which is left to finish by itself after a timeout.
 */
final class TimedDns implements Dns {
    /**
     * The deadline for the current thread's lookups. It is thread-local because OkHttp passes a resolver no information
     * about the HTTP call, but does invoke it on the calling thread.
     */
    private static final ThreadLocal<Long> DEADLINE = new ThreadLocal<>();

    private final Dns resolver;

    TimedDns(Dns resolver) {
        this.resolver = resolver;
    }

    /** Sets the deadline for the current thread's DNS lookups, as a value of {@link System#nanoTime}. */
    static void giveUpAt(long deadline) {
        DEADLINE.set(deadline);
    }

    @Override
    public List<InetAddress> lookup(String name) throws UnknownHostException {
        FutureTask<List<InetAddress>> lookup = new FutureTask<>(() -> resolver.lookup(name));
        Thread thread = new Thread(lookup, "dns");
        thread.setDaemon(true);
        thread.start();
        try {
            return lookup.get(DEADLINE.get() - System.nanoTime(), TimeUnit.NANOSECONDS);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new UnknownHostException("interrupted");
        } catch (ExecutionException | TimeoutException e) {
            throw new UnknownHostException(e.toString());
        }
    }
}
