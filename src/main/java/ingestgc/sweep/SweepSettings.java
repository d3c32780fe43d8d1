package ingestgc.sweep;

import ingestgc.db.Chosen;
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
        Chosen<Duration> undoWindow,
        Chosen<Double> maxMissingDocuments,
        Duration fullScanEvery) {

    /** For a role that cannot count documents. */
    public SweepSettings unguarded() {
        return new SweepSettings(
                selection,
                maxJobs,
                batchSize,
                workers,
                maxRate,
                maxReplicaLag,
                undoWindow,
                new Chosen<>(100.0, false),
                fullScanEvery);
    }
}
