package ingestgc.outbox;

import ingestgc.sender.Outcome;
import java.time.Duration;

/**
 * A finished attempt to send a webhook, whose result has not yet been stored in the database. The start and end times
 * are values of {@link System#nanoTime}.
 */
public record Attempt(Claim claim, Outcome outcome, long startedAt, long endedAt) {
    /** Creates an attempt whose end time is the current time. */
    public Attempt(Claim claim, Outcome outcome, long startedAt) {
        this(claim, outcome, startedAt, System.nanoTime());
    }

    Duration took() {
        return Duration.ofNanos(endedAt - startedAt);
    }
}
