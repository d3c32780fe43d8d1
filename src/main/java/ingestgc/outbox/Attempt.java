package ingestgc.outbox;

import ingestgc.sender.Outcome;
import java.time.Duration;

/** An attempt that has ended and is waiting to be settled. Its times are by {@link System#nanoTime}. */
public record Attempt(Claim claim, Outcome outcome, long startedAt, long endedAt) {
    /** One that ends now. */
    public Attempt(Claim claim, Outcome outcome, long startedAt) {
        this(claim, outcome, startedAt, System.nanoTime());
    }

    Duration took() {
        return Duration.ofNanos(endedAt - startedAt);
    }
}
