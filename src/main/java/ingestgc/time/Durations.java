package ingestgc.time;

import java.time.Duration;
import java.time.format.DateTimeParseException;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Durations as people write them: {@code 500ms}, {@code 1h30m}, {@code 7d} or ISO 8601. */
public final class Durations {
    /** A century fits a long of nanoseconds with room to spare, and PostgreSQL's timestamps too. */
    public static final Duration LONGEST = Duration.ofDays(36_500);

    private static final List<String> SUFFIXES = List.of("d", "h", "m", "s", "ms");
    private static final List<ChronoUnit> UNITS =
            List.of(ChronoUnit.DAYS, ChronoUnit.HOURS, ChronoUnit.MINUTES, ChronoUnit.SECONDS, ChronoUnit.MILLIS);
    private static final Pattern SHORT =
            Pattern.compile("(?:(\\d+)d ?)?(?:(\\d+)h ?)?(?:(\\d+)m ?)?(?:(\\d+)s ?)?(?:(\\d+)ms)?");
    private static final String EXPECTED = "expected a duration such as 500ms, 90s, 1h30m, 7d or PT24H";

    private Durations() {}

    /** Reads a duration of zero or more. */
    public static Duration parse(String text) {
        if (text.matches("\\d+M")) {
            throw new IllegalArgumentException("M could mean minutes or months: write m for minutes, or days as 30d");
        }
        try {
            Duration duration = read(text.toLowerCase(Locale.ROOT));
            if (duration.isNegative()) {
                throw new IllegalArgumentException("must not be negative");
            }
            if (duration.compareTo(LONGEST) <= 0) {
                return duration;
            }
        } catch (DateTimeParseException e) {
            throw new IllegalArgumentException(EXPECTED, e);
        } catch (ArithmeticException | NumberFormatException overflow) {
            // Refused below, like any other duration that is too long.
        }
        throw new IllegalArgumentException("must be at most " + format(LONGEST));
    }

    private static Duration read(String text) {
        Matcher parts = SHORT.matcher(text);
        if (text.isEmpty() || !parts.matches()) {
            // Duration knows all of ISO 8601 that has a fixed length, except weeks.
            return text.matches("p\\d+w")
                    ? Duration.parse(text.replace('w', 'd')).multipliedBy(7)
                    : Duration.parse(text);
        }
        Duration sum = Duration.ZERO;
        for (int i = 0; i < UNITS.size(); i++) {
            String amount = parts.group(i + 1);
            sum = amount == null ? sum : sum.plus(Long.parseLong(amount), UNITS.get(i));
        }
        return sum;
    }

    /** Writes the largest unit and the one after it, such as {@code 1h30m}, and drops the rest. */
    public static String format(Duration duration) {
        for (int i = 0; i < UNITS.size() - 1; i++) {
            Duration unit = UNITS.get(i).getDuration();
            long whole = duration.dividedBy(unit);
            if (whole > 0) {
                long rest = duration.minus(unit.multipliedBy(whole))
                        .dividedBy(UNITS.get(i + 1).getDuration());
                return whole + SUFFIXES.get(i) + (rest == 0 ? "" : rest + SUFFIXES.get(i + 1));
            }
        }
        return duration.toMillis() + "ms";
    }

    public static Duration min(Duration a, Duration b) {
        return a.compareTo(b) <= 0 ? a : b;
    }

    public static Duration max(Duration a, Duration b) {
        return a.compareTo(b) >= 0 ? a : b;
    }

    /** Multiplies, and saturates where the product would overflow. */
    public static Duration times(Duration duration, double factor) {
        return Duration.ofNanos((long) (duration.toNanos() * factor));
    }

    /** Whether more than this time has passed since a reading of {@link System#nanoTime}. */
    public static boolean hasPassed(Duration time, long nanoTime) {
        return since(nanoTime).compareTo(time) > 0;
    }

    /** The time since a reading of {@link System#nanoTime}. */
    public static Duration since(long nanoTime) {
        return Duration.ofNanos(System.nanoTime() - nanoTime);
    }
}
