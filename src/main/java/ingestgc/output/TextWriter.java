package ingestgc.output;

import static java.util.stream.Collectors.toSet;

import ingestgc.output.ResultTable.Organization;
import ingestgc.output.ResultWriter.Rows;
import java.io.PrintWriter;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** A result for people. In a terminal, a table that is too wide becomes a list of labelled values. */
public final class TextWriter extends ResultWriter {
    /** A long table is printed in parts of this many rows, and its columns only ever widen. */
    private static final int PART = 5_000;

    private static final String GAP = "  ";

    private final Optional<Terminal> terminal;
    private final Function<Set<String>, Map<String, String>> organizationNames;
    private boolean begun;
    private boolean afterText;

    public TextWriter(
            PrintWriter out,
            Optional<Terminal> terminal,
            Function<Set<String>, Map<String, String>> organizationNames) {
        super(out);
        this.terminal = terminal;
        this.organizationNames = organizationNames;
    }

    @Override
    public void line(String text) {
        String safe = SafeText.message(text);
        terminal.map(screen -> screen.wrap(List.of(safe), " ", GAP))
                .orElse(List.of(safe))
                .forEach(this::print);
    }

    @Override
    public void verbatim(String text) {
        print(SafeText.message(text));
    }

    private void print(String line) {
        begun = true;
        afterText = !line.isEmpty();
        out.println(line);
    }

    @Override
    public <T> Rows<T> open(ResultTable<T> table) {
        List<String> header =
                table.columns().stream().map(ResultTable.Column::header).toList();
        return header.equals(List.of(""))
                ? item -> line(ResultTable.text(table.row(item).get(0)))
                : new TableRows<>(table, header);
    }

    @Override
    void end(String limitedTo) {
        if (begun && !limitedTo.isEmpty()) {
            line("Limited to " + limitedTo + ".");
        }
        begun = false;
    }

    private int width(String text) {
        return terminal.isPresent() ? Terminal.width(text) : text.length();
    }

    /** Prints a table with a blank line on either side, or nothing if it has no rows. */
    private final class TableRows<T> implements Rows<T> {
        private final ResultTable<T> table;
        private final List<String> header;
        private final int[] widths;
        private final List<List<Object>> part = new ArrayList<>();
        private boolean printedAny;

        TableRows(ResultTable<T> table, List<String> header) {
            this.table = table;
            this.header = header;
            this.widths = header.stream().mapToInt(String::length).toArray();
        }

        @Override
        public void accept(T item) {
            if (part.size() == PART) {
                printPart(false);
            }
            part.add(table.row(item));
        }

        @Override
        public void close() {
            if (!part.isEmpty()) {
                printPart(true);
                print("");
            }
        }

        private void printPart(boolean last) {
            if (afterText && !printedAny) {
                print("");
            }
            List<List<String>> rows = cells();
            rows.forEach(row -> Arrays.setAll(widths, i -> Math.max(widths[i], width(row.get(i)))));
            boolean dropEmpty = terminal.isPresent() && last && !printedAny;
            List<Integer> shown = IntStream.range(0, widths.length)
                    .filter(i -> !dropEmpty
                            || rows.stream().anyMatch(row -> !row.get(i).isEmpty()))
                    .boxed()
                    .toList();
            int needed = shown.stream().mapToInt(i -> widths[i] + GAP.length()).sum() - GAP.length();
            if (terminal.isPresent() && needed > terminal.get().columns()) {
                rows.forEach(row -> printLabelled(row, terminal.get()));
            } else {
                Stream.concat(Stream.of(header).filter(first -> !printedAny), rows.stream())
                        .forEach(row -> printAligned(row, shown));
            }
            printedAny = true;
            part.clear();
        }

        private List<List<String>> cells() {
            Set<String> ids = part.stream()
                    .flatMap(List::stream)
                    .filter(Organization.class::isInstance)
                    .map(Object::toString)
                    .collect(toSet());
            Map<String, String> names = ids.isEmpty() ? Map.of() : organizationNames.apply(ids);
            Function<Object, String> text =
                    value -> value instanceof Organization && names.containsKey(value.toString())
                            ? value + " (" + names.get(value.toString()) + ")"
                            : ResultTable.text(value);
            return part.stream()
                    .map(row -> row.stream().map(text).map(SafeText::cell).toList())
                    .toList();
        }

        /** Numbers are aligned to the right. */
        private void printAligned(List<String> row, List<Integer> shown) {
            StringBuilder line = new StringBuilder();
            for (int i : shown) {
                String padding = " ".repeat(widths[i] - width(row.get(i)));
                line.append(part.get(0).get(i) instanceof Number ? padding + row.get(i) : row.get(i) + padding)
                        .append(GAP);
            }
            print(line.toString().stripTrailing());
        }

        private void printLabelled(List<String> row, Terminal screen) {
            List<String> labelled = IntStream.range(0, row.size())
                    .filter(i -> !row.get(i).isEmpty())
                    .mapToObj(i -> header.get(i).toLowerCase(Locale.ROOT) + ": " + row.get(i))
                    .toList();
            screen.wrap(labelled, GAP, GAP + GAP).forEach(TextWriter.this::print);
        }
    }
}
