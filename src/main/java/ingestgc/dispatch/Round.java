package ingestgc.dispatch;

import ingestgc.outbox.Attempt;
import ingestgc.outbox.Claim;
import ingestgc.outbox.DueEndpoints.Turn;
import ingestgc.outbox.WebhookSettings;
import ingestgc.sender.Outcome;
import ingestgc.sender.Sender;
import ingestgc.time.Cancellation;
import ingestgc.time.Durations;
import java.time.Duration;
import java.time.Instant;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.stream.IntStream;

/** One endpoint's claimed deliveries, each of which is sent on a thread of its own. */
final class Round {
    final List<Claim> claims;

    /** Completes when every attempt has ended. */
    final CompletableFuture<Void> ended;

    private final Map<Long, Attempt> attempts = new ConcurrentHashMap<>();
    private final Cancellation halt = new Cancellation();
    private final long askedAt;

    /**
     * Starts the requests, each after one more {@code spacing}.
     *
     * @param askedAt see {@link Claims.Taken}
     */
    Round(List<Claim> claims, long askedAt, Duration spacing, Sender sender, Executor threads) {
        this.claims = claims;
        this.askedAt = askedAt;
        this.ended = CompletableFuture.allOf(IntStream.range(0, claims.size())
                .mapToObj(i -> CompletableFuture.runAsync(
                        () -> send(claims.get(i), spacing.multipliedBy(i + 1), sender), threads))
                .toArray(CompletableFuture<?>[]::new));
    }

    private void send(Claim claim, Duration delay, Sender sender) {
        // A request that started too late could outlast its claim.
        if (!halt.sleep(delay) || Durations.hasPassed(WebhookSettings.TIME_TO_START, askedAt)) {
            attempts.put(claim.delivery(), new Attempt(claim, new Outcome.NotStarted(), Duration.ZERO));
            return;
        }
        long start = System.nanoTime();
        Outcome outcome;
        try {
            outcome = sender.send(claim.message());
        } catch (RuntimeException e) {
            outcome =
                    new Outcome.Failed("the request failed with " + e.getClass().getSimpleName());
        }
        if (outcome instanceof Outcome.Throttled || outcome instanceof Outcome.Deferred) {
            halt();
        }
        attempts.put(claim.delivery(), new Attempt(claim, outcome, Durations.since(start)));
    }

    /** Starts no more requests. */
    void halt() {
        halt.cancel();
    }

    /** A request that is still out counts as abandoned. */
    List<Attempt> attempts() {
        return claims.stream()
                .map(claim -> attempts.getOrDefault(
                        claim.delivery(), new Attempt(claim, new Outcome.Abandoned(), Durations.since(askedAt))))
                .toList();
    }

    /** The endpoint's next round goes on from the last of these deliveries. A probe says nothing of the others. */
    Turn nextTurn() {
        Claim last = Collections.max(claims, Comparator.comparing(Claim::dueAt));
        return new Turn(last.endpoint(), last.probe() ? Instant.EPOCH : last.dueAt());
    }
}
