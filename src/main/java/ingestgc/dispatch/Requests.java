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

/**
 * Runs this process's webhook requests and tracks those in flight. Each request runs on its own thread, and all
 * requests share one {@link Sender}.
 */
final class Requests implements AutoCloseable {
    /**
     * A request whose result has not yet been stored in the database.
     *
     * @param claimStartedAt the value of {@link System#nanoTime} just before the delivery was reserved for sending
     */
    private record Request(Claim claim, long claimStartedAt, CompletableFuture<Attempt> ended) {}

    /**
     * The time to wait for more responses after one has arrived, so that they can be stored in the same transaction.
     * Waiting this long costs less time than a second transaction would.
     */
    private static final Duration COALESCING_WINDOW = Duration.ofMillis(3);

    private final WebhookSettings settings;
    private final List<Request> inFlight = new ArrayList<>();
    /**
     * The signals that cancel an endpoint's unstarted requests, keyed by endpoint id. A signal is triggered when the
     * endpoint responds with a request to slow down, such as HTTP 429. The signal stays in effect until the response is
     * stored in the database. After that, the endpoint's stored rate limit delays new requests.
     */
    private final Map<String, Cancellation> startCancellations = new HashMap<>();

    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final Semaphore ended = new Semaphore(0);

    /**
     * The sender, or null until it is first needed. It is created lazily because most runs send no webhooks and OkHttp
     * is slow to load.
     */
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

    /**
     * Starts the requests for {@code claims}, which must all be for the same endpoint. If the endpoint is rate-limited,
     * the requests are delayed so that they start at evenly spaced times.
     */
    void start(List<Claim> claims, long claimStartedAt) {
        Cancellation startCancellation =
                startCancellations.computeIfAbsent(claims.get(0).endpoint(), endpoint -> new Cancellation());
        for (int i = 0; i < claims.size(); i++) {
            Claim claim = claims.get(i);
            Duration delay = claim.endpointState().spacing().multipliedBy(i + 1);
            CompletableFuture<Attempt> attempt =
                    CompletableFuture.supplyAsync(() -> send(claim, startCancellation, delay, claimStartedAt), threads);
            Future<?> unused = attempt.whenComplete((result, error) -> ended.release());
            inFlight.add(new Request(claim, claimStartedAt, attempt));
        }
    }

    private Attempt send(Claim claim, Cancellation startCancellation, Duration delay, long claimStartedAt) {
        // Do not start a request late, because it could still be in flight when its claim expires.
        if (!startCancellation.sleep(delay) || Durations.hasPassed(WebhookSettings.TIME_TO_START, claimStartedAt)) {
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
            startCancellation.cancel();
        }
        return new Attempt(claim, outcome, start);
    }

    /** Waits until a request ends or the timeout elapses. */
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
     * Passes the attempts that have ended to {@code store}, and then stops tracking them. If {@code store} throws an
     * exception, the attempts are kept for the next call, so that a database outage does not lose a success. An
     * {@link Error} thrown in a sending thread is rethrown here.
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
                                    startCancellations.remove(refused.claim().endpoint()))
                            .ifPresent(Cancellation::cancel));
            startCancellations
                    .keySet()
                    .retainAll(claims().stream().map(Claim::endpoint).collect(toSet()));
        }
    }

    /**
     * Cancels the requests that have not yet started, and waits up to {@code timeout} for the requests in flight to
     * end. Any request that has not ended by then is aborted and recorded as abandoned.
     */
    void finishWithin(Duration timeout) {
        startCancellations.values().forEach(Cancellation::cancel);
        awaitAll(timeout);
        inFlight.forEach(request -> request.ended()
                .complete(new Attempt(request.claim(), new Outcome.Abandoned(), request.claimStartedAt())));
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
