package ingestgc.time;

import java.math.BigInteger;
import java.time.Duration;
import java.time.format.DateTimeParseException;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Durations as people write them: {@code 500ms}, {@code 30min}, {@code 1h30m}, {@code 7d} or ISO 8601. */
public final class Durations {
    /** A century fits a long of nanoseconds with room to spare, and PostgreSQL's timestamps too. */
    public static final Duration MAX = Duration.ofDays(36_500);

    private static final List<String> SUFFIXES = List.of("d", "h", "m", "s", "ms");
    private static final List<ChronoUnit> UNITS =
            List.of(ChronoUnit.DAYS, ChronoUnit.HOURS, ChronoUnit.MINUTES, ChronoUnit.SECONDS, ChronoUnit.MILLIS);
    private static final Pattern SHORT =
            Pattern.compile("(?:(\\d+)d ?)?(?:(\\d+)h ?)?(?:(\\d+)m(?:in)? ?)?(?:(\\d+)s ?)?(?:(\\d+)ms)?");
    private static final String EXPECTED = "expected a duration such as 500ms, 90s, 30min, 1h30m, 7d or PT24H";

    private Durations() {}

    /**
     * Parses a period for which something is kept. Such a period could plausibly be months, so a number followed only
     * by {@code m} is refused.
     */
    public static Duration parseRetention(String text) {
        if (text.matches("\\d+m ?")) {
            throw minutesOrMonths(text);
        }
        return parse(text);
    }

    private static IllegalArgumentException minutesOrMonths(String text) {
        BigInteger amount = new BigInteger(text.replaceAll("\\D", ""));
        return new IllegalArgumentException(
                "%s could mean minutes or months: write %smin for minutes, or %sd for months"
                        .formatted(text.strip(), amount, amount.multiply(BigInteger.valueOf(30))));
    }

    /** Parses a duration of zero or more. */
    public static Duration parse(String text) {
        if (text.matches("\\d+M")) {
            throw minutesOrMonths(text);
        }
        try {
            Duration duration = read(text.toLowerCase(Locale.ROOT));
            if (duration.isNegative()) {
                throw new IllegalArgumentException("must not be negative");
            }
            if (duration.compareTo(MAX) <= 0) {
                return duration;
            }
        } catch (DateTimeParseException e) {
            throw new IllegalArgumentException(EXPECTED, e);
        } catch (ArithmeticException | NumberFormatException overflow) {
            // Refused below, like any other duration that is too long.
        }
        throw new IllegalArgumentException("must be at most " + format(MAX));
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

    /** Formats a duration to the precision of its largest unit and the next smaller unit, such as {@code 1h30m}. */
    public static String format(Duration duration) {
        int largest = 0;
        while (largest < UNITS.size() - 2
                && duration.compareTo(UNITS.get(largest).getDuration()) < 0) {
            largest++;
        }
        return formatExactly(duration.truncatedTo(UNITS.get(largest + 1)));
    }

    /** Formats a duration to the millisecond, in a form that {@link #parseRetention} accepts. */
    public static String formatExactly(Duration duration) {
        StringBuilder text = new StringBuilder();
        Duration rest = duration;
        for (int i = 0; i < UNITS.size(); i++) {
            long amount = rest.dividedBy(UNITS.get(i).getDuration());
            rest = rest.minus(amount, UNITS.get(i));
            text.append(amount == 0 ? "" : amount + SUFFIXES.get(i));
        }
        return text.isEmpty() ? "0ms" : text.toString().replaceFirst("^\\d+m$", "$0in");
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
