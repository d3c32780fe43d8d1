package ingestgc.sweep;

import java.time.Duration;
import java.util.List;
import java.util.Optional;

/**
 * What a sweep or a dry run did. The tally is true even where an error ended it.
 *
 * @param time from the first scan to the last commit
 */
public record SweepResult(
        Stop stop, Tally tally, Duration time, ScanKind scan, List<Shortfall> shortfalls, Optional<Throwable> error) {
    public static SweepResult nothing(Stop stop) {
        return new SweepResult(stop, Tally.NONE, Duration.ZERO, ScanKind.FULL, List.of(), Optional.empty());
    }

    public SweepResult endedBy(Throwable cause) {
        return cause instanceof Halt halt
                ? new SweepResult(halt.stop, tally, time, scan, shortfalls, error)
                : new SweepResult(Stop.ERROR, tally, time, scan, shortfalls, Optional.of(cause));
    }
}
