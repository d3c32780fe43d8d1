package ingestgc.sender;

import java.net.InetAddress;
import java.net.UnknownHostException;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import okhttp3.Dns;

/** Nothing can interrupt the system's resolver, so each lookup gets a thread that can be left behind. */
final class TimedDns implements Dns {
    /** OkHttp tells a resolver nothing about the call, but asks on the caller's thread. */
    private static final ThreadLocal<Long> DEADLINE = new ThreadLocal<>();

    private final Dns resolver;

    TimedDns(Dns resolver) {
        this.resolver = resolver;
    }

    /** Limits this thread's lookups, by {@link System#nanoTime}. */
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
