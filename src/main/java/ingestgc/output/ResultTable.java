package ingestgc.output;

import ingestgc.db.Labelled;
import ingestgc.time.Durations;
import java.math.BigDecimal;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * How a list in a result is shown. JSON has the items themselves.
 *
 * @param name its field in JSON, or empty if JSON leaves it out
 * @param columns for text and CSV. A single one without a header makes each item a plain line.
 * @param minor the headers of the columns that a narrow terminal does without, the first to go first
 * @param prose the headers of the columns whose text a terminal may wrap
 */
public record ResultTable<T>(String name, List<Column<T>> columns, List<String> minor, List<String> prose) {
    public record Column<T>(String header, String csvHeader, Function<T, @Nullable Object> value) {}

    /**
     * A cell that shows an organization's id and name. A narrow terminal shortens the name, and if necessary shows only
     * the id or only the name.
     *
     * @param isSubject whether the row is about the organization, and so needs its id more than its name
     */
    public record Organization(@Nullable String id, boolean isSubject) {
        /** Returns a cell for the organization that the row is about. */
        public static Organization subject(@Nullable String id) {
            return new Organization(id, true);
        }

        /** Returns a cell for the organization that owns whatever the row is about. */
        public static Organization owner(@Nullable String id) {
            return new Organization(id, false);
        }

        @Override
        public String toString() {
            return Objects.requireNonNullElse(id, "");
        }
    }

    /** A cell with a reason, which a narrow terminal wraps onto a few lines and then shortens. */
    public record Reason(@Nullable String text) {
        @Override
        public String toString() {
            return Objects.requireNonNullElse(text, "");
        }
    }

    public static <T> ResultTable<T> named(String name) {
        return new ResultTable<>(name, List.of(), List.of(), List.of());
    }

    public static <T> ResultTable<T> ofLines(String name, Function<T, @Nullable Object> line) {
        return ResultTable.<T>named(name).column("", line);
    }

    public ResultTable<T> column(String header, Function<T, @Nullable Object> value) {
        return column(header, header.toLowerCase(Locale.ROOT), value);
    }

    public ResultTable<T> column(String header, String csvHeader, Function<T, @Nullable Object> value) {
        return new ResultTable<>(
                name,
                Stream.concat(columns.stream(), Stream.of(new Column<>(header, csvHeader, value)))
                        .toList(),
                minor,
                prose);
    }

    public ResultTable<T> minor(String... headers) {
        return new ResultTable<>(name, columns, List.of(headers), prose);
    }

    public ResultTable<T> prose(String... headers) {
        return new ResultTable<>(name, columns, minor, List.of(headers));
    }

    /** The values of one row, with an empty text for each null. */
    List<Object> row(T item) {
        return columns.stream()
                .map(column -> Objects.<Object>requireNonNullElse(column.value().apply(item), ""))
                .toList();
    }

    static String text(Object value) {
        if (value instanceof BigDecimal number) {
            return number.toPlainString();
        } else if (value instanceof Instant instant) {
            return SafeText.time(instant);
        } else if (value instanceof Duration duration) {
            return Durations.format(duration);
        }
        return value instanceof Labelled constant ? constant.label() : value.toString();
    }
}
