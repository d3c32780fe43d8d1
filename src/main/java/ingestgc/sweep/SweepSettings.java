package ingestgc.sweep;

import ingestgc.rule.Selection;
import java.time.Duration;
import java.util.Optional;

/** What to collect, and how much and how fast. The rate is in jobs a second, and missing documents in percent. */
public record SweepSettings(
        Selection selection,
        long maxJobs,
        int batchSize,
        int workers,
        Optional<Double> maxRate,
        Optional<Duration> maxReplicaLag,
        Duration undoWindow,
        double maxMissingDocuments,
        Duration fullScanEvery) {}
