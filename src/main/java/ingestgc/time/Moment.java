package ingestgc.time;

import java.time.Duration;
import java.time.Instant;
import java.time.LocalDateTime;
import java.time.OffsetDateTime;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.time.format.DateTimeParseException;
import java.time.temporal.TemporalAccessor;
import java.util.Locale;
import java.util.function.UnaryOperator;

/** A time as people type it: a duration before now, a date, or ISO 8601. Without a zone it is UTC. */
public record Moment(UnaryOperator<Instant> fromNow) {
    public static Moment parse(String typed) {
        String text = typed.strip().toUpperCase(Locale.ROOT);
        try {
            if (!text.matches("\\d{4}-.*")) {
                Duration ago = Durations.parse(typed.strip());
                return new Moment(now -> now.minus(ago));
            }
            String iso = text.length() == 10
                    ? text + "T00:00"
                    : text.replaceFirst(" ", "T").replaceFirst("(:[\\d.]+[+-]\\d\\d):?(\\d\\d)$", "$1:$2");
            TemporalAccessor time = DateTimeFormatter.ISO_DATE_TIME.parseBest(
                    iso.replaceFirst("(:[\\d.]+[+-]\\d\\d)$", "$1:00"), OffsetDateTime::from, LocalDateTime::from);
            Instant at = time instanceof LocalDateTime local ? local.toInstant(ZoneOffset.UTC) : Instant.from(time);
            return new Moment(now -> at);
        } catch (DateTimeParseException | IllegalArgumentException e) {
            throw new IllegalArgumentException(
                    "expected a duration before now (3d), a date (2026-01-02) or a time (2026-01-02T03:04:05Z)", e);
        }
    }

    public Instant at(Instant now) {
        return fromNow.apply(now);
    }
}
