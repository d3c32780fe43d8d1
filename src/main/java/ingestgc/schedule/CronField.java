package ingestgc.schedule;

import static java.util.stream.Collectors.joining;

import java.time.DayOfWeek;
import java.time.Month;
import java.util.Locale;
import java.util.function.ToIntFunction;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.quartz.CronExpression;

/**
 * A field of a cron expression, with methods that rewrite its text in a form that Quartz interprets correctly.
 * Rewriting is needed because Quartz can silently ignore the text after a name or a number, even a step value such as
 * {@code /2}. Quartz also rejects a step value that spans the whole field, such as 60 for minutes.
 */
enum CronField {
    SECOND(0, 59, ""),
    MINUTE(0, 59, ""),
    HOUR(0, 23, ""),
    DATE(1, 31, "L(-\\d+)?W?|\\d+W"),
    MONTH(1, 12, ""),
    WEEKDAY(1, 7, "L|\\dL|\\d#\\d"),
    YEAR(1970, CronExpression.MAX_YEAR, "");

    private static final Pattern RANGE = Pattern.compile("(?:\\*|(\\d{1,4})(?:-(\\d{1,4}))?|(?=/))(?:/(\\d{1,4}))?");

    private final int min;
    private final int max;
    /**
     * A regular expression for the cron syntax that selects a day by its position in the month, such as {@code L} for
     * the last day. Text that matches is passed to Quartz unchanged.
     */
    private final String special;

    CronField(int min, int max, String special) {
        this.min = min;
        this.max = max;
        this.special = special;
    }

    private record Range(int first, int last, int step) {}

    String read(String field) {
        String numeric = switch (this) {
            case DATE -> field.replaceFirst("^\\?$", "*");
            case MONTH -> numbered(field, Month.values(), Month::getValue);
            case WEEKDAY ->
                numbered(field.replaceFirst("^\\?$", "*"), DayOfWeek.values(), day -> day.getValue() % 7 + 1);
            default -> field;
        };
        // Do not split a list of weekdays that contains L or #, so that the list is rejected. Quartz would apply the L
        // or # to the wrong day.
        Stream<String> items =
                this == WEEKDAY && numeric.matches(".*[L#].*") ? Stream.of(numeric) : Stream.of(numeric.split(",", -1));
        return items.map(this::item).collect(joining(","));
    }

    private String item(String item) {
        if (!item.isEmpty() && item.matches(special)) {
            return item;
        }
        Range range = range(item, min, max);
        return range.first + "-" + range.last + "/" + range.step;
    }

    /**
     * Converts a weekday field from the numbering of crontab and Spring, where Sunday is 0 or 7, to the numbering of
     * Quartz, where Sunday is 1.
     *
     * @param firstDay the weekday number at which the range {@code *} starts
     */
    static String crontabWeekdays(String field, int firstDay) {
        String numeric = numbered(
                field.replaceFirst("^\\?$", "*").replaceAll("-SUN(DAY)?", "-7"),
                DayOfWeek.values(),
                day -> day.getValue() % 7);
        if (numeric.matches("[0-7](L|#\\d)")) {
            return (numeric.charAt(0) - '0') % 7 + 1 + numeric.substring(1);
        }
        return Stream.of(numeric.split(",", -1))
                .map(item -> WEEKDAY.range(item.replaceFirst("^7-(?=[0-6])", "0-"), firstDay, 7))
                .flatMapToInt(CronField::days)
                .mapToObj(day -> Integer.toString(day % 7 + 1))
                .collect(joining(","));
    }

    private static IntStream days(Range range) {
        if (range.first > range.last) {
            throw new IllegalArgumentException("a range of weekdays must be in ascending order");
        }
        return IntStream.iterate(range.first, day -> day <= range.last, day -> day + range.step);
    }

    private Range range(String item, int lowest, int highest) {
        Matcher parts = RANGE.matcher(item);
        if (!parts.matches()) {
            throw new IllegalArgumentException("cannot parse the " + name().toLowerCase(Locale.ROOT) + " field");
        }
        int first = parts.group(1) == null ? lowest : Integer.parseInt(parts.group(1));
        int step = parts.group(3) == null ? 1 : Integer.parseInt(parts.group(3));
        boolean single = parts.group(1) != null && parts.group(3) == null;
        int last =
                parts.group(2) != null ? Integer.parseInt(parts.group(2)) : single ? first : Math.max(first, highest);
        if (step == 0) {
            throw new IllegalArgumentException("a step must not be zero");
        }
        // Check the upper bound here, because Quartz accepts 99, which is its internal code for "*".
        if (this != YEAR && Math.max(first, last) > highest) {
            throw new IllegalArgumentException(
                    "the " + name().toLowerCase(Locale.ROOT) + " must be at most " + highest);
        }
        return new Range(first, last, step);
    }

    /**
     * Replaces the month or weekday names in {@code field} with their numbers. Both full names and three-letter
     * abbreviations are recognised.
     */
    private static <T extends Enum<T>> String numbered(String field, T[] names, ToIntFunction<T> number) {
        String numeric = field;
        for (T name : names) {
            String pattern = "\\b(" + name.name() + "|" + name.name().substring(0, 3) + ")(?=L?\\b)";
            numeric = numeric.replaceAll(pattern, Integer.toString(number.applyAsInt(name)));
        }
        return numeric;
    }
}
