package ingestgc.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import ingestgc.db.Labelled;
import java.io.BufferedWriter;
import java.io.OutputStream;
import java.io.OutputStreamWriter;
import java.io.PrintWriter;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.function.Function;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Results for people, on standard output. */
final class Output {
    private static final Pattern CREDENTIALS = Pattern.compile("(?i)(?<=://)\\S*(?=@)|(?<=password=)[^&\\s]+");
    private static final Pattern UNPRINTABLE = Pattern.compile("[\\p{Cc}\\p{Cf}\\p{Zl}\\p{Zp}]");

    final PrintWriter writer;

    Output(OutputStream stream) {
        writer = new PrintWriter(new BufferedWriter(new OutputStreamWriter(stream, UTF_8)));
    }

    /** Text that is safe to show: it can neither move the cursor nor forge a line, and a URL loses its credentials. */
    static String printable(String text) {
        return UNPRINTABLE
                .matcher(CREDENTIALS.matcher(text).replaceAll("***"))
                .replaceAll(match -> "\\\\u%04x".formatted(match.group().codePointAt(0)));
    }

    static String time(Instant instant) {
        return instant.truncatedTo(ChronoUnit.SECONDS).toString();
    }

    void line(String text) {
        writer.println(printable(text));
    }

    /** Prints nothing for no rows. Numbers are aligned to the right. */
    <T> void table(List<String> header, Collection<T> values, Function<T, List<?>> columns) {
        if (values.isEmpty()) {
            return;
        }
        int[] widths = header.stream().mapToInt(String::length).toArray();
        values.stream()
                .map(columns)
                .forEach(row -> Arrays.setAll(
                        widths, i -> Math.max(widths[i], cell(row.get(i)).length())));
        List<?> first = columns.apply(values.iterator().next());
        String format = IntStream.range(0, widths.length)
                .mapToObj(i -> (first.get(i) instanceof Number ? "%" : "%-") + widths[i] + "s")
                .collect(joining("  "));
        Stream.<List<?>>concat(Stream.of(header), values.stream().map(columns))
                .forEach(row -> writer.println(
                        format.formatted(row.stream().map(Output::cell).toArray())
                                .stripTrailing()));
        writer.println();
    }

    private static String cell(Object value) {
        return printable(
                value instanceof Instant instant
                        ? time(instant)
                        : value instanceof Labelled constant ? constant.label() : value.toString());
    }
}
