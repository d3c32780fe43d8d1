package ingestgc.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toSet;

import ingestgc.db.Chunks;
import ingestgc.db.Labelled;
import java.io.BufferedWriter;
import java.io.OutputStream;
import java.io.OutputStreamWriter;
import java.io.PrintWriter;
import java.math.BigDecimal;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Function;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Results for people, on standard output. */
final class Output {
    private static final Pattern CREDENTIALS = Pattern.compile("(?i)(?<=://)\\S*(?=@)|(?<=password=)[^&\\s]+");
    /** In a message a URL may be malformed. In a customer's text, an @ after its host is no credential. */
    private static final Pattern USER_INFO = Pattern.compile("(?i)(?<=://)[^/?#\\s]*(?=@)|(?<=password=)[^&\\s]+");

    /** The two joiners are part of words in several scripts. */
    private static final Pattern UNPRINTABLE = Pattern.compile("[\\p{Cc}\\p{Cf}\\p{Zl}\\p{Zp}&&[^\\u200c\\u200d]]");

    /** What a spreadsheet would run as a formula, or turn into a number or a date. */
    private static final Pattern NOT_TEXT = Pattern.compile("\\s*[=+@-].*|[\\d.,:/ -]+([eE][+-]?\\d+)?");

    /** A long table is printed in parts of this many rows, and its columns only ever widen. */
    private static final int PART = 5_000;

    /** A cell that shows an organization's name beside its id. */
    record Organization(@Nullable String id) {}

    final PrintWriter writer;
    private final Function<Set<String>, Map<String, String>> names;

    private final AtomicBoolean written;
    private String limit = "";

    Output(OutputStream stream) {
        written = new AtomicBoolean();
        names = ids -> Map.of();
        writer = new PrintWriter(new BufferedWriter(new OutputStreamWriter(stream, UTF_8))) {
            @Override
            public void write(char[] text, int from, int length) {
                written.set(true);
                super.write(text, from, length);
            }
        };
    }

    private Output(Output plain, Function<Set<String>, Map<String, String>> names) {
        this.writer = plain.writer;
        this.written = plain.written;
        this.names = names;
    }

    Output naming(Function<Set<String>, Map<String, String>> organizations) {
        return new Output(this, organizations);
    }

    /** Records the lists that narrow the command, in words. */
    void limitedTo(String lists) {
        limit = lists;
    }

    String limit() {
        return limit;
    }

    void sayLimit() {
        if (!limit.isEmpty()) {
            line("Limited to " + limit + ".");
        }
    }

    /** Whether any JSON has been begun. */
    boolean hasWritten() {
        return written.get();
    }

    /** Text that is safe to show: it can neither move the cursor nor forge a line, and a URL loses its credentials. */
    static String printable(String text) {
        return printable(text, CREDENTIALS);
    }

    private static String printable(String text, Pattern credentials) {
        // Most text has nothing to hide, and a million rows are slow to search twice.
        if (text.chars().allMatch(c -> c >= ' ' && c <= '~' && c != '@' && c != '=')) {
            return text;
        }
        return UNPRINTABLE
                .matcher(credentials.matcher(text).replaceAll("***"))
                .replaceAll(match -> "\\\\u%04x".formatted(match.group().codePointAt(0)));
    }

    static String time(Instant instant) {
        return instant.truncatedTo(ChronoUnit.SECONDS).toString();
    }

    void line(String text) {
        writer.println(printable(text));
    }

    /** Returns how many rows it printed, and prints nothing for none. Numbers are aligned to the right. */
    <T> long table(List<String> header, Stream<T> values, Function<T, List<?>> columns) {
        int[] widths = header.stream().mapToInt(String::length).toArray();
        LongAdder printed = new LongAdder();
        Chunks.each(values.map(columns), PART, rows -> {
            Set<String> organizations = rows.stream()
                    .flatMap(List::stream)
                    .map(value -> value instanceof Organization one ? one.id() : null)
                    .filter(Objects::nonNull)
                    .collect(toSet());
            Map<String, String> named = organizations.isEmpty() ? Map.of() : names.apply(organizations);
            List<List<String>> cells = new ArrayList<>(printed.sum() == 0 ? List.of(header) : List.of());
            rows.forEach(row -> cells.add(row.stream()
                    .map(value -> printable(cell(value, named), USER_INFO))
                    .toList()));
            cells.forEach(row ->
                    Arrays.setAll(widths, i -> Math.max(widths[i], row.get(i).length())));
            for (List<String> row : cells) {
                StringBuilder line = new StringBuilder();
                for (int i = 0; i < widths.length; i++) {
                    String gap = " ".repeat(widths[i] - row.get(i).length());
                    line.append(rows.get(0).get(i) instanceof Number ? gap + row.get(i) : row.get(i) + gap)
                            .append("  ");
                }
                writer.println(line.toString().stripTrailing());
            }
            printed.add(rows.size());
        });
        writer.print(printed.sum() == 0 ? "" : "\n");
        return printed.sum();
    }

    /** Every field is quoted, and one that a spreadsheet would not take for text gets the apostrophe that marks text. */
    void csv(List<?> row) {
        writer.print(row.stream()
                .map(value -> printable(cell(value, Map.of()), USER_INFO))
                .map(text -> NOT_TEXT.matcher(text).matches() ? "'" + text : text)
                .map(text -> text.isEmpty() ? "" : '"' + text.replace("\"", "\"\"") + '"')
                .collect(joining(",", "", "\r\n")));
    }

    private static String cell(@Nullable Object value, Map<String, String> names) {
        if (value instanceof Organization organization) {
            String id = Objects.requireNonNullElse(organization.id(), "");
            return names.containsKey(id) ? id + " (" + names.get(id) + ")" : id;
        } else if (value instanceof BigDecimal number) {
            return number.toPlainString();
        }
        return value instanceof Instant instant
                ? time(instant)
                : value instanceof Labelled constant ? constant.label() : Objects.toString(value, "");
    }
}
