package ingestgc.lab;

import com.sun.net.httpserver.HttpExchange;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;

/** A receiver that accepts so many requests in any window of time, and refuses the others. */
public final class RateLimit implements Receiver.Answer {
    private final int requests;
    private final Duration window;
    private final Deque<Long> accepted = new ArrayDeque<>();

    private final Receiver.Answer refusal;

    /** It refuses with 429 and {@code Retry-After: 1}. */
    public RateLimit(int requests, Duration window) {
        this(requests, window, Receiver.status(429, "Retry-After", "1"));
    }

    public RateLimit(int requests, Duration window, Receiver.Answer refusal) {
        this.refusal = refusal;
        this.requests = requests;
        this.window = window;
    }

    @Override
    public void give(Receiver.Request request, HttpExchange exchange) throws IOException, InterruptedException {
        (admit() ? Receiver.status(200) : refusal).give(request, exchange);
    }

    private synchronized boolean admit() {
        accepted.removeIf(at -> System.nanoTime() - at >= window.toNanos());
        return accepted.size() < requests && accepted.add(System.nanoTime());
    }
}
