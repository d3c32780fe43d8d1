package ingestgc.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedWriter;
import java.io.OutputStream;
import java.io.OutputStreamWriter;
import java.io.PrintWriter;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.regex.Pattern;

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
    <T> void table(List<String> header, List<T> values, Function<T, List<?>> columns) {
        if (values.isEmpty()) {
            return;
        }
        List<List<?>> rows = new ArrayList<>(List.of(header));
        values.forEach(value -> rows.add(columns.apply(value)));
        StringBuilder format = new StringBuilder();
        for (int i = 0; i < header.size(); i++) {
            int column = i;
            int width = rows.stream()
                    .mapToInt(row -> cell(row.get(column)).length())
                    .max()
                    .orElseThrow();
            format.append(rows.get(1).get(column) instanceof Number ? "%" : "%-")
                    .append(width)
                    .append("s  ");
        }
        for (List<?> row : rows) {
            writer.println(String.format(
                            format.toString(), row.stream().map(Output::cell).toArray())
                    .stripTrailing());
        }
        writer.println();
    }

    private static String cell(Object value) {
        return printable(value instanceof Instant instant ? time(instant) : value.toString());
    }
}
