package ingestgc.output;

import static java.util.stream.Collectors.toSet;

import ingestgc.output.ResultTable.Organization;
import ingestgc.output.ResultWriter.Rows;
import java.io.PrintWriter;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A result for people. In a terminal, a table is made to fit, and only one that cannot becomes a list of labelled
 * values.
 */
public final class TextWriter extends ResultWriter {
    /** A long table is printed in parts of this many rows. */
    private static final int PART = 5_000;

    private static final String GAP = TableLayout.GAP;

    private final Optional<Terminal> terminal;
    private final Function<Set<String>, Map<String, String>> organizationNames;
    private boolean begun;
    private boolean afterText;
    private boolean hidColumns;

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

    @Override
    public boolean isTerminal() {
        return terminal.isPresent();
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
        if (hidColumns) {
            line("Some columns do not fit this terminal. A pipe or --json shows them all.");
        }
        hidColumns = false;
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

        private final List<List<Object>> part = new ArrayList<>();
        private @Nullable TableLayout printed;

        TableRows(ResultTable<T> table, List<String> header) {
            this.table = table;
            this.header = header;
        }

        @Override
        public void accept(T item) {
            if (part.size() == PART) {
                printPart();
            }
            part.add(table.row(item));
        }

        @Override
        public void close() {
            if (!part.isEmpty()) {
                printPart();
                print("");
            }
        }

        private void printPart() {
            if (afterText && printed == null) {
                print("");
            }
            List<List<String>> rows = cells(true);
            Optional<TableLayout> layout = layout(rows);
            if (terminal.isPresent()
                    && layout.filter(fitted -> fitted.showsAllProse(table, header))
                            .isEmpty()) {
                List<List<String>> withoutNames = cells(false);
                Optional<TableLayout> narrower = layout(withoutNames);
                if (layout.isEmpty()
                        || narrower.filter(fitted -> fitted.showsAllProse(table, header))
                                .isPresent()) {
                    rows = withoutNames;
                    layout = narrower;
                }
            }
            if (layout.isEmpty()) {
                cells(true).stream().skip(1).forEach(row -> printLabelled(row, terminal.orElseThrow()));
            } else {
                hidColumns |= layout.get().hidesAValueOf(rows);
                // A pipe gets one header. A terminal gets another wherever the columns change.
                boolean needsHeader = printed == null
                        || (terminal.isPresent() && !layout.get().equals(printed));
                for (List<String> row : rows.subList(needsHeader ? 0 : 1, rows.size())) {
                    layout.get()
                            .lines(row, i -> part.get(0).get(i) instanceof Number, TextWriter.this::width)
                            .forEach(TextWriter.this::print);
                }
                printed = layout.get();
            }
            part.clear();
        }

        /** In a pipe, the columns only ever widen. */
        private Optional<TableLayout> layout(List<List<String>> rows) {
            if (terminal.isPresent()) {
                return TableLayout.fitting(table, rows, terminal.get());
            }
            TableLayout whole = TableLayout.whole(rows, String::length);
            return Optional.of(printed == null ? whole : whole.atLeast(printed));
        }

        /** The header, and then the rows. An organization's name goes before a column of prose or the table does. */
        private List<List<String>> cells(boolean withNames) {
            Set<String> ids = part.stream()
                    .flatMap(List::stream)
                    .filter(Organization.class::isInstance)
                    .map(Object::toString)
                    .collect(toSet());
            Map<String, String> names = ids.isEmpty() || !withNames ? Map.of() : organizationNames.apply(ids);
            Function<Object, String> text =
                    value -> value instanceof Organization && names.containsKey(value.toString())
                            ? value + " (" + names.get(value.toString()) + ")"
                            : ResultTable.text(value);
            return Stream.concat(
                            Stream.of(header),
                            part.stream()
                                    .map(row -> row.stream()
                                            .map(text)
                                            .map(SafeText::cell)
                                            .toList()))
                    .toList();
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
