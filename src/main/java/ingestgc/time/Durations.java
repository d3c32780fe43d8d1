package ingestgc.time;

import java.math.BigInteger;
import java.time.Duration;
import java.time.format.DateTimeParseException;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Parses, formats and compares durations. A duration is written as {@code 500ms}, {@code 30min}, {@code 1h30m} or
 * {@code 7d}, or in ISO 8601 format.
 */
public final class Durations {
    /**
     * The longest duration that is accepted, about 100 years. It fits easily in a {@code long} of nanoseconds and in
     * the range of PostgreSQL's timestamps.
     */
    public static final Duration MAX = Duration.ofDays(36_500);

    private static final List<String> SUFFIXES = List.of("d", "h", "m", "s", "ms");
    private static final List<ChronoUnit> UNITS =
            List.of(ChronoUnit.DAYS, ChronoUnit.HOURS, ChronoUnit.MINUTES, ChronoUnit.SECONDS, ChronoUnit.MILLIS);
    private static final Pattern SHORT =
            Pattern.compile("(?:(\\d+)d ?)?(?:(\\d+)h ?)?(?:(\\d+)m(?:in)? ?)?(?:(\\d+)s ?)?(?:(\\d+)ms)?");
    private static final String EXPECTED = "expected a duration such as 500ms, 90s, 30min, 1h30m, 7d or PT24H";

    private Durations() {}

    /**
     * Parses a retention period, such as a grace period. Unlike {@link #parse}, this method rejects a value such as
     * {@code 6m}, which could mean either minutes or months.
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

    /**
     * Parses a duration between zero and {@link #MAX}.
     *
     * @throws IllegalArgumentException if {@code text} is not such a duration
     */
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
            // A value that overflows is rejected below, like any other duration that is too long.
        }
        throw new IllegalArgumentException("must be at most " + format(MAX));
    }

    private static Duration read(String text) {
        Matcher parts = SHORT.matcher(text);
        if (text.isEmpty() || !parts.matches()) {
            // Duration.parse accepts every fixed-length unit of ISO 8601 except weeks, so convert weeks to days.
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

    /**
     * Formats a duration for display, keeping only its largest unit and the next smaller unit. For example, 1 hour, 30
     * minutes and 15 seconds is formatted as {@code 1h30m}.
     */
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

    /**
     * Returns {@code duration} multiplied by {@code factor}. If the product would overflow, returns
     * {@link Long#MAX_VALUE} nanoseconds.
     */
    public static Duration times(Duration duration, double factor) {
        return Duration.ofNanos((long) (duration.toNanos() * factor));
    }

    /**
     * Returns whether more than {@code time} has elapsed since {@code nanoTime}, which is a value of
     * {@link System#nanoTime}.
     */
    public static boolean hasPassed(Duration time, long nanoTime) {
        return since(nanoTime).compareTo(time) > 0;
    }

    /** Returns the time that has elapsed since {@code nanoTime}, which is a value of {@link System#nanoTime}. */
    public static Duration since(long nanoTime) {
        return Duration.ofNanos(System.nanoTime() - nanoTime);
    }
}
