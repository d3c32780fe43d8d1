package ingestgc.lab;

import com.sun.net.httpserver.HttpExchange;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Deque;

/** A receiver that accepts so many requests in each second, and answers the others 429 with {@code Retry-After: 1}. */
public final class RateLimit implements Receiver.Answer {
    private final int perSecond;
    private final Deque<Long> accepted = new ArrayDeque<>();

    public RateLimit(int perSecond) {
        this.perSecond = perSecond;
    }

    @Override
    public void give(Receiver.Request request, HttpExchange exchange) throws IOException, InterruptedException {
        (admit() ? Receiver.status(200) : Receiver.status(429, "Retry-After", "1")).give(request, exchange);
    }

    private synchronized boolean admit() {
        accepted.removeIf(at -> System.nanoTime() - at >= 1_000_000_000L);
        return accepted.size() < perSecond && accepted.add(System.nanoTime());
    }
}
