package ingestgc.input;

import ingestgc.time.Durations;
import java.math.BigDecimal;
import java.time.DateTimeException;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.ZoneOffset;
import java.util.Objects;
import java.util.function.IntUnaryOperator;
import java.util.function.UnaryOperator;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * A point in time given on the command line: a duration before now, a date, or a date and time. A date or time without
 * a time zone is in UTC.
 *
 * @param fromNow computes the point in time from the current time
 */
public record TimeArgument(UnaryOperator<Instant> fromNow) {
    /**
     * Matches a date with an optional time and time zone. The pattern accepts the basic and extended formats of ISO
     * 8601, and the similar formats that {@code psql}, {@code date} and most logs print.
     */
    private static final Pattern TIME = Pattern.compile("(?i)(\\d{4})-?(\\d\\d)-?(\\d\\d)"
            + "(?:[T ](\\d\\d):?(\\d\\d)(?::?(\\d\\d)(?:[.,](\\d{1,9}))?)?)?"
            + " ?(?:Z|UTC|GMT)?(?:([+-]\\d\\d(?::?\\d\\d)?)(?: UTC)?)?");

    public static TimeArgument parse(String typed) {
        String text = PastedText.clean(typed);
        Matcher time = TIME.matcher(text);
        try {
            if (!time.matches()) {
                Duration ago = Durations.parse(text);
                return new TimeArgument(now -> now.minus(ago));
            }
            IntUnaryOperator part = group -> Integer.parseInt(Objects.requireNonNullElse(time.group(group), "0"));
            int nanos = new BigDecimal("0." + Objects.requireNonNullElse(time.group(7), "0"))
                    .movePointRight(9)
                    .intValue();
            Instant at = LocalDate.of(part.applyAsInt(1), part.applyAsInt(2), part.applyAsInt(3))
                    .atTime(part.applyAsInt(4), part.applyAsInt(5), part.applyAsInt(6), nanos)
                    .toInstant(ZoneOffset.of(Objects.requireNonNullElse(time.group(8), "Z")));
            return new TimeArgument(now -> at);
        } catch (DateTimeException | IllegalArgumentException e) {
            throw new IllegalArgumentException(
                    "expected a duration before now (3d), a date (2026-01-02) or a time (2026-01-02T03:04:05Z)", e);
        }
    }

    public Instant at(Instant now) {
        return fromNow.apply(now);
    }
}
