package ingestgc.dispatch;

import static java.util.stream.Collectors.toSet;

import ingestgc.outbox.Attempt;
import ingestgc.outbox.Claim;
import ingestgc.outbox.WebhookSettings;
import ingestgc.sender.AgentsetSender;
import ingestgc.sender.DirectSender;
import ingestgc.sender.Outcome;
import ingestgc.sender.Sender;
import ingestgc.time.Cancellation;
import ingestgc.time.Durations;
import ingestgc.time.Futures;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import okhttp3.Dns;
import org.jspecify.annotations.Nullable;

/** The requests that this process has out, each on a thread of its own, and the sender that they share. */
final class Requests implements AutoCloseable {
    /** One claim that has not been settled yet. For the time, see {@link Claims.Taken}. */
    private record Request(Claim claim, long askedAt, CompletableFuture<Attempt> ended) {}

    /**
     * Answers that come within this time of each other share a transaction. It is less than another transaction would
     * take.
     */
    private static final Duration COALESCING_WINDOW = Duration.ofMillis(3);

    private final WebhookSettings settings;
    private final List<Request> inFlight = new ArrayList<>();
    /**
     * By endpoint. A refusal keeps its other requests from starting, until the database has the wait that it asked for.
     */
    private final Map<String, Cancellation> halts = new HashMap<>();

    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final Semaphore ended = new Semaphore(0);

    /** Made for the first request: most runs have none, and OkHttp is slow to load. */
    private @Nullable Sender sender;

    Requests(WebhookSettings settings) {
        this.settings = settings;
    }

    WebhookSettings settings() {
        return settings;
    }

    synchronized Sender sender() {
        if (sender == null) {
            sender = settings.handover()
                    .<Sender>map(api -> new AgentsetSender(api, settings.timeout()))
                    .orElseGet(() -> new DirectSender(settings.timeout(), settings.addresses(), Dns.SYSTEM));
        }
        return sender;
    }

    boolean isEmpty() {
        return inFlight.isEmpty();
    }

    List<Claim> claims() {
        return inFlight.stream().map(Request::claim).toList();
    }

    /** Starts one endpoint's requests, each after one more of its spacing. */
    void start(List<Claim> claims, long askedAt) {
        Cancellation halt = halts.computeIfAbsent(claims.get(0).endpoint(), endpoint -> new Cancellation());
        for (int i = 0; i < claims.size(); i++) {
            Claim claim = claims.get(i);
            Duration delay = claim.endpointState().spacing().multipliedBy(i + 1);
            CompletableFuture<Attempt> attempt =
                    CompletableFuture.supplyAsync(() -> send(claim, halt, delay, askedAt), threads);
            Future<?> unused = attempt.whenComplete((result, error) -> ended.release());
            inFlight.add(new Request(claim, askedAt, attempt));
        }
    }

    private Attempt send(Claim claim, Cancellation halt, Duration delay, long askedAt) {
        // A request that started too late could outlast its claim.
        if (!halt.sleep(delay) || Durations.hasPassed(WebhookSettings.TIME_TO_START, askedAt)) {
            return new Attempt(claim, new Outcome.NotStarted(), System.nanoTime());
        }
        long start = System.nanoTime();
        Outcome outcome;
        try {
            outcome = sender().send(claim.message());
        } catch (RuntimeException e) {
            outcome =
                    new Outcome.Failed("the request failed with " + e.getClass().getSimpleName(), true);
        }
        if (outcome instanceof Outcome.Throttled) {
            halt.cancel();
        }
        return new Attempt(claim, outcome, start);
    }

    /** Waits until a request has ended, or the time is over. */
    void await(Duration timeout) {
        try {
            boolean unused = ended.tryAcquire(timeout.toNanos(), TimeUnit.NANOSECONDS);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    private void awaitAll(Duration timeout) {
        long start = System.nanoTime();
        while (!inFlight.stream().allMatch(request -> request.ended().isDone())
                && !Durations.hasPassed(timeout, start)) {
            await(timeout.minus(Durations.since(start)));
        }
    }

    /**
     * Hands over the attempts that have ended. They stay out if storing them throws, so that an outage loses no
     * success. An Error in a sending thread is thrown here.
     */
    void settleEnded(Consumer<List<Attempt>> store) {
        if (inFlight.stream().anyMatch(request -> request.ended().isDone())) {
            awaitAll(COALESCING_WINDOW);
        }
        ended.drainPermits();
        List<Request> done =
                inFlight.stream().filter(request -> request.ended().isDone()).toList();
        if (!done.isEmpty()) {
            List<Attempt> attempts =
                    done.stream().map(request -> Futures.join(request.ended())).toList();
            store.accept(attempts);
            inFlight.removeAll(done);
            attempts.stream()
                    .filter(attempt -> attempt.outcome() instanceof Outcome.Throttled)
                    .forEach(refused -> Optional.ofNullable(
                                    halts.remove(refused.claim().endpoint()))
                            .ifPresent(Cancellation::cancel));
            halts.keySet().retainAll(claims().stream().map(Claim::endpoint).collect(toSet()));
        }
    }

    /** Starts no more requests, gives those that are out this long to end, and counts the rest as abandoned. */
    void finishWithin(Duration timeout) {
        halts.values().forEach(Cancellation::cancel);
        awaitAll(timeout);
        inFlight.forEach(request ->
                request.ended().complete(new Attempt(request.claim(), new Outcome.Abandoned(), request.askedAt())));
        closeSender();
    }

    private synchronized void closeSender() {
        if (sender != null) {
            sender.close();
        }
    }

    @Override
    public void close() {
        threads.shutdownNow();
        closeSender();
    }
}
