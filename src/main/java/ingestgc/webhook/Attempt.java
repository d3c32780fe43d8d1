package ingestgc.webhook;

import java.time.Duration;

/** An attempt that has ended and is waiting to be settled. */
record Attempt(Claim claim, Outcome outcome, Duration took) {}
