package ingestgc.webhook;

import static java.util.stream.Collectors.toMap;

import ingestgc.time.Durations;
import ingestgc.webhook.EndpointHealth.Endpoint;
import ingestgc.webhook.Outcome.Abandoned;
import ingestgc.webhook.Outcome.Failed;
import ingestgc.webhook.Outcome.NotStarted;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import okhttp3.Dns;
import org.jspecify.annotations.Nullable;

/**
 * The claims that this process has, and the threads that send them. An endpoint that answers quickly has claims
 * prefetched for it, so that its threads need not wait for the database and each transaction serves many deliveries.
 */
final class InFlight implements AutoCloseable {
    /**
     * A claim is undone if it is not started within this time after it was last known to be valid. {@code pause},
     * {@code restore} and {@code erase} rely on that.
     */
    static final Duration START_WITHIN = Duration.ofMillis(900);

    /** An endpoint has as many claims prefetched as it would take in this time. */
    private static final Duration PREFETCH = Duration.ofMillis(200);

    private static final int MAX_PREFETCHED = 1_000;

    /** A claim, and the {@link System#nanoTime} at which it began to wait or to be sent. */
    private record TimedClaim(Claim claim, long since) {}

    /** One endpoint's claims. */
    private static final class EndpointClaims {
        final Deque<TimedClaim> waiting = new ArrayDeque<>();
        final IdentityHashMap<Claim, Long> sending = new IdentityHashMap<>(2);
        int slots;
        int successesInARow;
        double averageNanos;
        long lastUsed;

        /** After a failure nothing more starts until that is settled, since it may end or slow all sending here. */
        boolean halted;

        /** It starts at zero and grows with each success, so an endpoint must show that it works first. */
        int prefetch() {
            double fitting = slots * PREFETCH.toNanos() / Math.max(1, averageNanos);
            return (int) Math.min(fitting, Math.min(MAX_PREFETCHED, successesInARow));
        }

        boolean isRunningLow() {
            return waiting.size() <= prefetch() / 2;
        }
    }

    private final WebhookSettings settings;
    private final Map<String, EndpointClaims> endpoints = new HashMap<>();
    private final List<Attempt> ended = new ArrayList<>();
    private final ExecutorService threads = Executors.newCachedThreadPool();

    /** Has a permit when an endpoint has run low on claims since the last {@link #takeEnded}. */
    private final Semaphore demand = new Semaphore(0);

    private @Nullable Error fatalError;
    private long earliestStartOfEnded;

    /** Made for the first send: most runs have none, and OkHttp is slow to load. */
    private @Nullable Sender sender;

    InFlight(WebhookSettings settings) {
        this.settings = settings;
    }

    synchronized Sender sender() {
        if (sender == null) {
            sender = settings.handover()
                    .<Sender>map(api -> new AgentsetSender(api, settings.timeout()))
                    .orElseGet(() -> new DirectSender(settings, Dns.SYSTEM));
        }
        return sender;
    }

    synchronized boolean isEmpty() {
        return ended.isEmpty() && endpoints.values().stream().allMatch(endpoint -> endpoint.sending.isEmpty());
    }

    synchronized List<Claim> claims() {
        List<Claim> claims = new ArrayList<>();
        for (EndpointClaims endpoint : endpoints.values()) {
            claims.addAll(endpoint.sending.keySet());
            endpoint.waiting.forEach(timed -> claims.add(timed.claim()));
        }
        return claims;
    }

    synchronized Slots slots() {
        return new Slots(endpoints.entrySet().stream()
                .filter(endpoint -> !endpoint.getValue().sending.isEmpty())
                .collect(toMap(
                        Map.Entry::getKey,
                        endpoint -> endpoint.getValue().sending.size())));
    }

    synchronized boolean wantsMore(String id, Slots slots) {
        EndpointClaims endpoint = endpoints.get(id);
        return endpoint == null
                || (!endpoint.halted && (slots.hasRoom(id) || (endpoint.prefetch() > 0 && endpoint.isRunningLow())));
    }

    /** Gives each endpoint its slots. Returns how many more claims each one needs, up to a limit for all together. */
    synchronized Map<Endpoint, Integer> claimsNeeded(Map<Endpoint, Integer> slots, int limit) {
        Map<Endpoint, Integer> counts = new LinkedHashMap<>();
        int left = limit;
        for (Map.Entry<Endpoint, Integer> dealt : slots.entrySet()) {
            EndpointClaims endpoint = claimsOf(dealt.getKey().id());
            endpoint.slots = dealt.getValue();
            int needed = endpoint.slots + endpoint.prefetch() - endpoint.sending.size() - endpoint.waiting.size();
            int count = Math.min(left, dealt.getKey().breakerIsOpen() ? Math.min(1, needed) : needed);
            if (count > 0) {
                counts.put(dealt.getKey(), count);
                left -= count;
            }
        }
        return counts;
    }

    /** The time is {@link Claims.Taken#validAt}. */
    synchronized void start(List<Claim> claims, long validAt) {
        Set<EndpointClaims> filled = new HashSet<>();
        for (Claim claim : claims) {
            EndpointClaims endpoint = claimsOf(claim.endpoint());
            endpoint.waiting.add(new TimedClaim(claim, validAt));
            filled.add(endpoint);
        }
        for (EndpointClaims endpoint : filled) {
            for (Optional<Claim> next = next(endpoint); next.isPresent(); next = next(endpoint)) {
                Claim first = next.get();
                threads.execute(() -> sendAll(endpoint, first));
            }
        }
    }

    private EndpointClaims claimsOf(String id) {
        EndpointClaims endpoint = endpoints.computeIfAbsent(id, first -> new EndpointClaims());
        endpoint.lastUsed = System.nanoTime();
        return endpoint;
    }

    private void sendAll(EndpointClaims endpoint, Claim first) {
        Sender http = sender();
        for (Optional<Claim> next = Optional.of(first); next.isPresent(); ) {
            Outcome outcome;
            try {
                outcome = http.send(next.get());
            } catch (RuntimeException e) {
                outcome = new Failed("the request failed with " + e.getClass().getSimpleName());
            } catch (Error e) {
                synchronized (this) {
                    fatalError = e;
                }
                outcome = new Abandoned();
            }
            next = finish(endpoint, next.get(), outcome);
        }
    }

    /** Records the outcome, and returns the claim that the same thread sends next. */
    private synchronized Optional<Claim> finish(EndpointClaims endpoint, Claim claim, Outcome outcome) {
        Long started = endpoint.sending.remove(claim);
        if (started != null) {
            long nanos = System.nanoTime() - started;
            end(new TimedClaim(claim, started), outcome);
            endpoint.halted |= !outcome.isSuccess();
            endpoint.successesInARow = endpoint.halted ? 0 : Math.min(MAX_PREFETCHED, endpoint.successesInARow + 1);
            endpoint.averageNanos +=
                    (nanos - endpoint.averageNanos) / Math.min(20, Math.max(1, endpoint.successesInARow));
        }
        Optional<Claim> next = next(endpoint);
        if (endpoint.isRunningLow() && demand.availablePermits() == 0) {
            demand.release();
        }
        return next;
    }

    private Optional<Claim> next(EndpointClaims endpoint) {
        undoUnstartable(endpoint);
        Optional<Claim> next = Optional.ofNullable(
                        endpoint.sending.size() < endpoint.slots ? endpoint.waiting.poll() : null)
                .map(TimedClaim::claim);
        next.ifPresent(claim -> endpoint.sending.put(claim, System.nanoTime()));
        return next;
    }

    /** Ends the claims that have waited too long, or whose endpoint is halted, so that they are undone. */
    private void undoUnstartable(EndpointClaims endpoint) {
        while (!endpoint.waiting.isEmpty()
                && (endpoint.halted
                        || Durations.hasPassed(
                                START_WITHIN, endpoint.waiting.element().since()))) {
            end(endpoint.waiting.remove(), new NotStarted());
        }
    }

    private void end(TimedClaim timed, Outcome outcome) {
        earliestStartOfEnded = ended.isEmpty() ? timed.since() : Math.min(earliestStartOfEnded, timed.since());
        ended.add(new Attempt(timed.claim(), outcome, Durations.since(timed.since())));
    }

    /**
     * Whether an unsettled attempt is so old, as after an outage, that its claim may have expired. Claiming now could
     * send that delivery twice.
     */
    synchronized boolean mustSettleBeforeClaiming() {
        endpoints.values().forEach(this::undoUnstartable);
        return !ended.isEmpty() && Durations.hasPassed(settings.timeout(), earliestStartOfEnded);
    }

    /** Waits until an endpoint needs more claims, or the timeout is over. */
    void awaitDemand(Duration timeout) {
        try {
            boolean unused = demand.tryAcquire(timeout.toNanos(), TimeUnit.NANOSECONDS);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    /** The attempts to settle before anything more is claimed. An Error in a sending thread is thrown here. */
    synchronized List<Attempt> takeEnded() {
        if (fatalError != null) {
            throw fatalError;
        }
        demand.drainPermits();
        for (EndpointClaims endpoint : endpoints.values()) {
            undoUnstartable(endpoint);
            endpoint.halted = false;
        }
        endpoints
                .values()
                .removeIf(endpoint -> endpoint.sending.isEmpty()
                        && endpoint.waiting.isEmpty()
                        && Durations.hasPassed(START_WITHIN, endpoint.lastUsed));
        List<Attempt> attempts = List.copyOf(ended);
        ended.clear();
        return attempts;
    }

    /** Starts nothing more, and abandons the requests that have not ended within the timeout. */
    void finishWithin(Duration timeout) {
        long start = System.nanoTime();
        synchronized (this) {
            endpoints.values().forEach(endpoint -> endpoint.halted = true);
            endpoints.values().forEach(this::undoUnstartable);
        }
        while (!claims().isEmpty() && !Durations.hasPassed(timeout, start)) {
            awaitDemand(timeout.minus(Durations.since(start)));
        }
        synchronized (this) {
            for (EndpointClaims endpoint : endpoints.values()) {
                endpoint.sending.forEach((claim, since) -> end(new TimedClaim(claim, since), new Abandoned()));
                endpoint.sending.clear();
            }
        }
    }

    @Override
    public synchronized void close() {
        endpoints.values().forEach(endpoint -> endpoint.halted = true);
        threads.shutdown();
        if (sender != null) {
            sender.close();
        }
    }
}
