package ingestgc.outbox;

import ingestgc.sender.Outcome;
import java.time.Duration;

/** An attempt that has ended and is waiting to be settled. */
public record Attempt(Claim claim, Outcome outcome, Duration took) {}
