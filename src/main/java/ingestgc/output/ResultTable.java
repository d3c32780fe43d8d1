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
 * Describes how a list of items in a command's result is displayed. Text and CSV output use the columns, whereas JSON
 * output serialises the items themselves.
 *
 * @param name the name of the list's field in JSON, or an empty string to omit the list from JSON
 * @param columns the columns for text and CSV. If the only column has an empty header, text output prints each item as
 *     a plain line.
 * @param minor the headers of the columns that may be hidden in a narrow terminal, least important first
 * @param prose the headers of the columns whose text may be wrapped in a terminal
 */
public record ResultTable<T>(String name, List<Column<T>> columns, List<String> minor, List<String> prose) {
    public record Column<T>(String header, String csvHeader, Function<T, @Nullable Object> value) {}

    /**
     * A cell value that is displayed as an organization's id and name. In a narrow terminal the name is shortened, and
     * if necessary only the id or only the name is shown.
     *
     * @param isSubject whether the row describes the organization itself. If so, the id is shown in preference to the
     *     name.
     */
    public record Organization(@Nullable String id, boolean isSubject) {
        /**
         * Returns a table cell that shows an organization's id and name. If the terminal is too narrow for both, only
         * the id is shown. Use this method if the row describes an organization. If the row describes something else,
         * such as a job, use {@link #owner}.
         */
        public static Organization subject(@Nullable String id) {
            return new Organization(id, true);
        }

        /**
         * Returns a table cell value that identifies the organization to which the row's item, such as a job, belongs.
         * If the terminal is too narrow for both the organization's id and its name, only the name is shown.
         */
        public static Organization owner(@Nullable String id) {
            return new Organization(id, false);
        }

        @Override
        public String toString() {
            return Objects.requireNonNullElse(id, "");
        }
    }

    /**
     * A table cell value that contains free text of any length, such as the reason why a webhook delivery failed. In a
     * narrow terminal, the text is wrapped onto a few lines and any remainder is cut off.
     */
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

    /** Returns the value of each column for {@code item}. A null value is replaced by an empty string. */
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
