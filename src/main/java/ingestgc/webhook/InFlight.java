package ingestgc.webhook;

import static java.util.stream.Collectors.toMap;

import ingestgc.time.Durations;
import ingestgc.webhook.Outcome.Abandoned;
import ingestgc.webhook.Outcome.Deferred;
import ingestgc.webhook.Outcome.Failed;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.IdentityHashMap;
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
 * The claims that this process holds, and the threads that send them. An endpoint that answers quickly has claims
 * prefetched for it, so that its threads need not wait for the database and each transaction serves many deliveries.
 */
final class InFlight implements AutoCloseable {
    /** A claim that is not started within this time is undone. {@code pause} and {@code restore} rely on that. */
    static final Duration START_WITHIN = Duration.ofMillis(500);

    /** An endpoint has as many claims prefetched as it would take in this time. */
    private static final Duration PREFETCH = Duration.ofMillis(200);

    private static final int MOST_PREFETCHED = 1_000;

    private record Held(Claim claim, long since) {}

    /** One endpoint's claims. */
    private static final class Lane {
        final Deque<Held> waiting = new ArrayDeque<>();
        final IdentityHashMap<Claim, Long> sending = new IdentityHashMap<>(2);
        int slots;
        int successesInARow;
        double averageNanos;
        long lastUsed;

        /** After a failure nothing more starts until that is settled, since it may end or slow all sending here. */
        boolean halted;

        int prefetch() {
            double fitting = slots * PREFETCH.toNanos() / Math.max(1, averageNanos);
            return (int) Math.min(fitting, Math.min(MOST_PREFETCHED, successesInARow));
        }

        boolean isRunningLow() {
            return waiting.size() <= prefetch() / 2;
        }
    }

    private final WebhookSettings settings;
    private final Map<String, Lane> lanes = new HashMap<>();
    private final List<Attempt> ended = new ArrayList<>();
    private final ExecutorService threads = Executors.newCachedThreadPool();

    /** Has a permit when a lane has run low since the last {@link #takeEnded}. */
    private final Semaphore demand = new Semaphore(0);

    private @Nullable Error broken;
    private long oldestEnded;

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
        return ended.isEmpty() && lanes.values().stream().allMatch(lane -> lane.sending.isEmpty());
    }

    synchronized List<Claim> claims() {
        List<Claim> claims = new ArrayList<>();
        for (Lane lane : lanes.values()) {
            claims.addAll(lane.sending.keySet());
            lane.waiting.forEach(held -> claims.add(held.claim()));
        }
        return claims;
    }

    synchronized Slots slots() {
        return new Slots(lanes.entrySet().stream()
                .filter(lane -> !lane.getValue().sending.isEmpty())
                .collect(
                        toMap(Map.Entry::getKey, lane -> lane.getValue().sending.size())));
    }

    synchronized boolean wantsMore(String endpoint, Slots slots) {
        Lane lane = lanes.get(endpoint);
        return lane == null
                || (!lane.halted && (slots.hasRoom(endpoint) || (lane.prefetch() > 0 && lane.isRunningLow())));
    }

    /** Gives the endpoint so many slots, and returns how many more claims it needs. */
    synchronized int resize(String endpoint, int slots) {
        Lane lane = lane(endpoint);
        lane.slots = slots;
        return Math.max(0, slots + lane.prefetch() - lane.sending.size() - lane.waiting.size());
    }

    synchronized void start(List<Claim> claims) {
        Set<Lane> filled = new HashSet<>();
        for (Claim claim : claims) {
            Lane lane = lane(claim.endpoint());
            lane.waiting.add(new Held(claim, System.nanoTime()));
            filled.add(lane);
        }
        for (Lane lane : filled) {
            for (Optional<Claim> next = next(lane); next.isPresent(); next = next(lane)) {
                Claim first = next.get();
                threads.execute(() -> sendAll(lane, first));
            }
        }
    }

    private Lane lane(String endpoint) {
        Lane lane = lanes.computeIfAbsent(endpoint, id -> new Lane());
        lane.lastUsed = System.nanoTime();
        return lane;
    }

    private void sendAll(Lane lane, Claim first) {
        Sender http = sender();
        for (Optional<Claim> next = Optional.of(first); next.isPresent(); ) {
            Outcome outcome;
            try {
                outcome = http.send(next.get());
            } catch (RuntimeException e) {
                outcome = new Failed("the request failed with " + e.getClass().getSimpleName());
            } catch (Error e) {
                synchronized (this) {
                    broken = e;
                }
                outcome = new Abandoned();
            }
            next = finish(lane, next.get(), outcome);
        }
    }

    /** Records the outcome, and returns the claim that the same thread sends next. */
    private synchronized Optional<Claim> finish(Lane lane, Claim claim, Outcome outcome) {
        Long started = lane.sending.remove(claim);
        if (started != null) {
            long nanos = System.nanoTime() - started;
            end(new Held(claim, started), outcome);
            lane.halted |= !outcome.isSuccess();
            lane.successesInARow = lane.halted ? 0 : Math.min(MOST_PREFETCHED, lane.successesInARow + 1);
            lane.averageNanos += (nanos - lane.averageNanos) / Math.min(20, Math.max(1, lane.successesInARow));
        }
        Optional<Claim> next = next(lane);
        if (lane.isRunningLow() && demand.availablePermits() == 0) {
            demand.release();
        }
        return next;
    }

    private Optional<Claim> next(Lane lane) {
        deferLate(lane);
        Optional<Claim> next = Optional.ofNullable(lane.sending.size() < lane.slots ? lane.waiting.poll() : null)
                .map(Held::claim);
        next.ifPresent(claim -> lane.sending.put(claim, System.nanoTime()));
        return next;
    }

    private void deferLate(Lane lane) {
        while (!lane.waiting.isEmpty()
                && (lane.halted || isOlder(lane.waiting.element().since(), START_WITHIN))) {
            end(lane.waiting.remove(), new Deferred(""));
        }
    }

    private void end(Held held, Outcome outcome) {
        oldestEnded = ended.isEmpty() ? held.since() : Math.min(oldestEnded, held.since());
        ended.add(new Attempt(held.claim(), outcome, Durations.since(held.since())));
    }

    /** Whether an attempt has ended whose claim may have lapsed, as after an outage. It must not be claimed again. */
    synchronized boolean hasOverdue() {
        lanes.values().forEach(this::deferLate);
        return !ended.isEmpty() && isOlder(oldestEnded, settings.timeout());
    }

    /** Waits at most so long for a lane to need more claims. */
    void awaitDemand(Duration patience) {
        try {
            boolean unused = demand.tryAcquire(patience.toNanos(), TimeUnit.NANOSECONDS);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    /** The attempts to settle before anything more is claimed. An Error in a sending thread is thrown here. */
    synchronized List<Attempt> takeEnded() {
        if (broken != null) {
            throw broken;
        }
        demand.drainPermits();
        for (Lane lane : lanes.values()) {
            deferLate(lane);
            lane.halted = false;
        }
        lanes.values()
                .removeIf(lane ->
                        lane.sending.isEmpty() && lane.waiting.isEmpty() && isOlder(lane.lastUsed, START_WITHIN));
        List<Attempt> attempts = List.copyOf(ended);
        ended.clear();
        return attempts;
    }

    /** Starts nothing more, gives the requests that are out so long to end, and abandons the rest. */
    void finishWithin(Duration patience) {
        long start = System.nanoTime();
        synchronized (this) {
            lanes.values().forEach(lane -> lane.halted = true);
            lanes.values().forEach(this::deferLate);
        }
        while (!claims().isEmpty() && !isOlder(start, patience)) {
            awaitDemand(patience.minus(Durations.since(start)));
        }
        synchronized (this) {
            for (Lane lane : lanes.values()) {
                lane.sending.forEach((claim, since) -> end(new Held(claim, since), new Abandoned()));
                lane.sending.clear();
            }
        }
    }

    private static boolean isOlder(long nanoTime, Duration age) {
        return System.nanoTime() - nanoTime > age.toNanos();
    }

    @Override
    public synchronized void close() {
        lanes.values().forEach(lane -> lane.halted = true);
        threads.shutdown();
        if (sender != null) {
            sender.close();
        }
    }
}
