package ingestgc.webhook;

import ingestgc.time.Durations;
import ingestgc.webhook.Outcome.Abandoned;
import ingestgc.webhook.Outcome.Failed;
import java.time.Duration;
import java.util.ArrayList;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import okhttp3.Dns;
import org.jspecify.annotations.Nullable;

/** The sends in flight, a thread for each. Only the dispatcher's thread calls this. */
final class InFlight implements AutoCloseable {
    private final WebhookSettings settings;
    private final IdentityHashMap<Claim, Long> started = new IdentityHashMap<>();
    private final BlockingQueue<Attempt> ended = new LinkedBlockingQueue<>();
    private final ExecutorService threads = Executors.newCachedThreadPool();
    private volatile @Nullable Error broken;

    /** Made for the first send: most runs have none, and OkHttp is slow to load. */
    private @Nullable Sender sender;

    InFlight(WebhookSettings settings) {
        this.settings = settings;
    }

    Set<Claim> claims() {
        return started.keySet();
    }

    /** Whether an attempt has ended whose claim may lapse before it is settled. */
    boolean hasOverdue() {
        return ended.stream()
                .map(attempt -> started.get(attempt.claim()))
                .anyMatch(start -> start != null && Durations.since(start).compareTo(settings.timeout()) > 0);
    }

    void start(Claim claim) {
        if (sender == null) {
            sender = new Sender(settings, Dns.SYSTEM);
        }
        Sender http = sender;
        long start = System.nanoTime();
        started.put(claim, start);
        threads.execute(() -> {
            Outcome outcome;
            try {
                outcome = http.send(claim);
            } catch (RuntimeException e) {
                outcome = new Failed("the request failed with " + e.getClass().getSimpleName());
            } catch (Error e) {
                broken = e;
                outcome = new Abandoned();
            }
            ended.add(new Attempt(claim, outcome, Durations.since(start)));
        });
    }

    /** Waits at most so long for a send to end, and returns all that have. A sending thread's Error is thrown here. */
    List<Attempt> await(Duration patience) {
        Error error = broken;
        if (error != null) {
            throw error;
        }
        List<Attempt> attempts = new ArrayList<>();
        try {
            Attempt first = ended.poll(patience.toNanos(), TimeUnit.NANOSECONDS);
            if (first != null) {
                attempts.add(first);
                ended.drainTo(attempts);
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
        attempts.removeIf(attempt -> started.remove(attempt.claim()) == null);
        return attempts;
    }

    /** Gives the sends a grace period to end, and abandons the rest. */
    List<Attempt> finishWithin(Duration grace) {
        long start = System.nanoTime();
        List<Attempt> attempts = new ArrayList<>();
        do {
            attempts.addAll(await(started.isEmpty() ? Duration.ZERO : grace.minus(Durations.since(start))));
        } while (!started.isEmpty() && Durations.since(start).compareTo(grace) < 0);
        started.forEach((claim, since) -> attempts.add(new Attempt(claim, new Abandoned(), Durations.since(since))));
        started.clear();
        return attempts;
    }

    @Override
    public void close() {
        threads.shutdown();
        if (sender != null) {
            sender.close();
        }
    }
}
