package ingestgc.sweep;

import java.time.Duration;
import java.util.Optional;

/**
 * What a sweep or a dry run did. The tally is true even where an error ended it.
 *
 * @param time from the first scan to the last commit
 */
public record Swept(Stop stop, Tally tally, Duration time, Optional<Throwable> error) {
    public static Swept nothing(Stop stop) {
        return new Swept(stop, Tally.NONE, Duration.ZERO, Optional.empty());
    }

    /** The first error is the cause, and later ones are its echoes. */
    public Swept endedBy(Throwable later) {
        return new Swept(stop, tally, time, error.or(() -> Optional.of(later)));
    }
}
