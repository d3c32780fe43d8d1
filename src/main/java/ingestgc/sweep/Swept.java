package ingestgc.sweep;

import java.time.Duration;
import java.util.List;
import java.util.Optional;

/**
 * What a sweep or a dry run did. The tally is true even where an error ended it.
 *
 * @param time from the first scan to the last commit
 */
public record Swept(
        Stop stop, Tally tally, Duration time, ScanKind scan, List<Shortfall> shortfalls, Optional<Throwable> error) {
    public static Swept nothing(Stop stop) {
        return new Swept(stop, Tally.NONE, Duration.ZERO, ScanKind.FULL, List.of(), Optional.empty());
    }

    public Swept endedBy(Throwable cause) {
        return cause instanceof Halt halt
                ? new Swept(halt.stop, tally, time, scan, shortfalls, error)
                : new Swept(Stop.ERROR, tally, time, scan, shortfalls, Optional.of(cause));
    }
}
