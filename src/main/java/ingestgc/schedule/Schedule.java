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
 * When {@code serve} sweeps, in UTC. A Quartz expression restricts only one kind of day, so there is one for each.
 *
 * @param eitherDayMatches whether it is enough that the date or the weekday matches, as in cron, or both must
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

    /** Reads five crontab fields, a macro, Spring's six fields, or Quartz's six or seven. */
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
        // Quartz numbers the weekdays in its own way. It needs exactly one "?", and has no weekday 0.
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
                // Cron takes either day unless one of the two starts with a star. Spring always wants both.
                crontab && !date.matches("[*?].*") && !weekday.matches("[*?].*"));
        if (schedule.next(Instant.now()).isEmpty()) {
            throw new IllegalArgumentException("it would never run");
        }
        return schedule;
    }

    /** Every scheduled time is a time of one of these. */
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
        // Whichever is behind catches up, until the two meet or one runs out.
        while (date.isPresent() && weekday.isPresent() && !date.equals(weekday)) {
            if (date.get().isBefore(weekday.get())) {
                date = next(dates, weekday.get().minusSeconds(1));
            } else {
                weekday = next(weekdays, date.get().minusSeconds(1));
            }
        }
        return date.equals(weekday) ? date : Optional.empty();
    }

    @SuppressWarnings("JavaUtilDate") // Quartz knows no other.
    static Optional<Instant> next(CronExpression expression, Instant after) {
        return Optional.ofNullable(expression.getNextValidTimeAfter(Date.from(after)))
                .map(Date::toInstant);
    }

    /** In the JVM's zone, Quartz would skip an hour when the clocks change. */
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
