package ingestgc.schedule;

import java.text.ParseException;
import java.time.Instant;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.Date;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.TimeZone;
import java.util.stream.Stream;
import org.quartz.CronExpression;

/**
 * The cron schedule on which {@code serve} starts sweeps, in UTC. A Quartz expression can restrict either the day of
 * the month or the day of the week, but not both, so the schedule consists of two expressions.
 *
 * @param byDate the Quartz expression that restricts the day of the month
 * @param byWeekday the Quartz expression that restricts the day of the week
 * @param eitherDayMatches true if a time need match only one of the expressions, as in crontab, or false if it must
 *     match both
 */
public record Schedule(String byDate, String byWeekday, boolean eitherDayMatches) {
    private static final Map<String, String> MACROS = Map.of(
            "@HOURLY", "0 * * * *",
            "@DAILY", "0 0 * * *",
            "@MIDNIGHT", "0 0 * * *",
            "@WEEKLY", "0 0 * * 0",
            "@MONTHLY", "0 0 1 * *",
            "@YEARLY", "0 0 1 1 *",
            "@ANNUALLY", "0 0 1 1 *");

    /**
     * Parses a cron expression. The text may have crontab's five fields, Spring's six fields or Quartz's six or seven
     * fields, or be a macro such as {@code @hourly}.
     */
    public static Schedule parse(String text) {
        String upper = text.strip().toUpperCase(Locale.ROOT);
        List<String> fields =
                new ArrayList<>(List.of(MACROS.getOrDefault(upper, upper).split("\\s+", -1)));
        if (fields.size() < 5 || fields.size() > 7) {
            throw new IllegalArgumentException("expected five crontab fields such as \"0 * * * *\", "
                    + "a macro such as @hourly, Spring's six fields, or Quartz's six or seven");
        }
        boolean crontab = fields.size() == 5;
        if (crontab) {
            fields.add(0, "0");
        }
        String date = fields.get(3);
        String weekday = fields.get(5);
        // Detect Quartz's syntax, because Quartz numbers the weekdays differently. A six-field expression is read as
        // Quartz's if exactly one of the two day fields is "?" and it has no weekday 0.
        boolean quartz = fields.size() == 7
                || (!crontab && date.equals("?") != weekday.equals("?") && !weekday.matches("(.*,)?0\\b.*"));
        String weekdays =
                quartz ? CronField.WEEKDAY.read(weekday) : CronField.crontabWeekdays(weekday, crontab ? 0 : 1);
        String time = String.join(
                " ",
                CronField.SECOND.read(fields.get(0)),
                CronField.MINUTE.read(fields.get(1)),
                CronField.HOUR.read(fields.get(2)));
        String month = CronField.MONTH.read(fields.get(4));
        String year = fields.size() == 7 ? CronField.YEAR.read(fields.get(6)) : "*";
        Schedule schedule = new Schedule(
                String.join(" ", time, CronField.DATE.read(date), month, "?", year),
                String.join(" ", time, "?", month, weekdays, year),
                // In crontab, either the date or the weekday may match, unless one of the two fields starts with "*".
                // In Spring, both must always match.
                crontab && !date.matches("[*?].*") && !weekday.matches("[*?].*"));
        if (schedule.next(Instant.now()).isEmpty()) {
            throw new IllegalArgumentException("the schedule matches no future time");
        }
        return schedule;
    }

    /**
     * Returns the cron expressions from which to create this schedule's Quartz triggers. The triggers fire at every
     * scheduled time, but may also fire at other times. The caller must use {@link #next(Instant)} to filter out those
     * extra times.
     */
    List<CronExpression> expressions() {
        return (eitherDayMatches ? Stream.of(byDate, byWeekday) : Stream.of(byDate))
                .map(Schedule::expression)
                .toList();
    }

    public Optional<Instant> next(Instant after) {
        CronExpression dates = expression(byDate);
        CronExpression weekdays = expression(byWeekday);
        Optional<Instant> date = next(dates, after);
        Optional<Instant> weekday = next(weekdays, after);
        if (eitherDayMatches) {
            return Stream.concat(date.stream(), weekday.stream()).min(Instant::compareTo);
        }
        // Advance the earlier of the two times until both are equal or one expression has no further match.
        while (date.isPresent() && weekday.isPresent() && !date.equals(weekday)) {
            if (date.get().isBefore(weekday.get())) {
                date = next(dates, weekday.get().minusSeconds(1));
            } else {
                weekday = next(weekdays, date.get().minusSeconds(1));
            }
        }
        return date.equals(weekday) ? date : Optional.empty();
    }

    @SuppressWarnings("JavaUtilDate") // Quartz accepts only java.util.Date.
    static Optional<Instant> next(CronExpression expression, Instant after) {
        return Optional.ofNullable(expression.getNextValidTimeAfter(Date.from(after)))
                .map(Date::toInstant);
    }

    /**
     * Compiles a Quartz cron expression and sets its time zone to UTC. Otherwise Quartz would use the JVM's default
     * time zone, and could skip an hour when daylight saving time starts or ends.
     */
    private static CronExpression expression(String quartz) {
        try {
            CronExpression expression = new CronExpression(quartz);
            expression.setTimeZone(TimeZone.getTimeZone(ZoneOffset.UTC));
            return expression;
        } catch (ParseException e) {
            throw new IllegalArgumentException(e.getMessage(), e);
        }
    }
}
