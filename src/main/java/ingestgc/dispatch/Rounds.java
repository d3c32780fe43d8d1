package ingestgc.dispatch;

import ingestgc.outbox.Attempt;
import ingestgc.outbox.Claim;
import ingestgc.outbox.WebhookSettings;
import ingestgc.sender.AgentsetSender;
import ingestgc.sender.DirectSender;
import ingestgc.sender.Sender;
import ingestgc.time.Durations;
import ingestgc.time.Futures;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import okhttp3.Dns;
import org.jspecify.annotations.Nullable;

/** The rounds that this process has out, at most one for each endpoint, and the sender that they share. */
final class Rounds implements AutoCloseable {
    private static final int MAX_REQUESTS = 512;

    /** Past this many requests, a round has only one, so that hanging endpoints cannot shut a healthy one out. */
    private static final int SHARED_REQUESTS = MAX_REQUESTS / 2;

    private final WebhookSettings settings;
    private final Map<String, Round> out = new HashMap<>();
    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final Semaphore ended = new Semaphore(0);

    /** Made for the first round: most runs have none, and OkHttp is slow to load. */
    private @Nullable Sender sender;

    Rounds(WebhookSettings settings) {
        this.settings = settings;
    }

    /** The size of the next round, when so many requests are out and so many endpoints share them. */
    static int fairSize(int requestsOut, int endpoints) {
        return Math.max(1, Math.min(SHARED_REQUESTS / endpoints, SHARED_REQUESTS - requestsOut));
    }

    synchronized Sender sender() {
        if (sender == null) {
            sender = settings.handover()
                    .<Sender>map(api -> new AgentsetSender(api, settings.timeout()))
                    .orElseGet(() -> new DirectSender(settings.timeout(), settings.addresses(), Dns.SYSTEM));
        }
        return sender;
    }

    int count() {
        return out.size();
    }

    boolean has(String endpoint) {
        return out.containsKey(endpoint);
    }

    List<Claim> claims() {
        return out.values().stream().flatMap(round -> round.claims.stream()).toList();
    }

    /** How many more requests may start now. */
    int room() {
        return Math.min(MAX_REQUESTS - claims().size(), sender().rateLimit().available());
    }

    void start(String endpoint, List<Claim> claims, long askedAt, Duration spacing) {
        sender().rateLimit().take(claims.size());
        Round round = new Round(claims, askedAt, spacing, sender(), threads);
        out.put(endpoint, round);
        Future<?> unused = round.ended.whenComplete((nothing, error) -> ended.release());
    }

    /** Waits until a round has ended, or the time is over. */
    void await(Duration timeout) {
        try {
            boolean unused = ended.tryAcquire(timeout.toNanos(), TimeUnit.NANOSECONDS);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    /** Waits until a round has ended, the sender's rate limit allows another request, or the time is over. */
    void awaitRoom(Duration timeout) {
        await(
                claims().size() < MAX_REQUESTS
                        ? Durations.min(timeout, sender().rateLimit().timeUntilAvailable(1))
                        : timeout);
    }

    /** They stay out until they are removed, so that an outage loses no success. An Error in a sending thread is thrown here. */
    List<Round> ended() {
        ended.drainPermits();
        List<Round> done =
                out.values().stream().filter(round -> round.ended.isDone()).toList();
        done.forEach(round -> Futures.join(round.ended));
        return done;
    }

    void remove(List<Round> settled) {
        out.values().removeAll(Set.copyOf(settled));
    }

    /** Gives the requests this long to end, and cuts off the rest. Returns all attempts, and has no round out afterwards. */
    List<Attempt> finishWithin(Duration timeout) {
        long start = System.nanoTime();
        out.values().forEach(Round::halt);
        while (ended().size() < out.size() && !Durations.hasPassed(timeout, start)) {
            await(timeout.minus(Durations.since(start)));
        }
        List<Attempt> attempts = out.values().stream()
                .flatMap(round -> round.attempts().stream())
                .toList();
        out.clear();
        cutOff();
        return attempts;
    }

    private synchronized void cutOff() {
        if (sender != null) {
            sender.close();
        }
    }

    @Override
    public void close() {
        threads.shutdownNow();
        cutOff();
    }
}
