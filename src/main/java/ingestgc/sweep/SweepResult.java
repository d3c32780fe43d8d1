package ingestgc.sweep;

import java.time.Duration;
import java.util.List;
import java.util.Optional;

/**
 * What a sweep or a dry run did. The counts are true even if an error ended it.
 *
 * @param time from the first scan to the last commit
 */
public record SweepResult(
        StopReason stop,
        JobCounts jobs,
        Duration time,
        ScanKind scan,
        List<DocumentShortfall> shortfalls,
        Optional<Throwable> error) {
    public static SweepResult nothing(StopReason stop) {
        return new SweepResult(stop, JobCounts.NONE, Duration.ZERO, ScanKind.FULL, List.of(), Optional.empty());
    }

    public SweepResult endedBy(Throwable cause) {
        return cause instanceof SweepStoppedException halt
                ? new SweepResult(halt.stop, jobs, time, scan, shortfalls, error)
                : new SweepResult(StopReason.ERROR, jobs, time, scan, shortfalls, Optional.of(cause));
    }
}
