package ingestgc.sweep;

import ingestgc.rule.Selection;
import java.time.Duration;
import java.util.Optional;

/**
 * The settings that determine which jobs a run deletes, how many, and how fast.
 *
 * @param maxRate the maximum number of deletions per second, or empty for no limit
 * @param maxMissingDocuments the percentage of a namespace's documents that may be missing before its jobs are skipped
 */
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
