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
import org.jspecify.annotations.Nullable;

/**
 * Writes a command's result as human-readable text. In a terminal, tables are narrowed to fit the width. If a table
 * cannot be made to fit, each row is printed as a list of labelled values instead.
 */
public final class TextWriter extends ResultWriter {
    /**
     * The maximum number of table rows that are buffered and laid out together. A longer table is printed in several
     * parts.
     */
    private static final int ROWS_PER_PART = 5_000;

    private static final int REASON_LINES = 4;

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
            line("Some columns do not fit this terminal. To see them all, pipe the output or use --json.");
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

    /**
     * Buffers the rows of one table and prints them with a blank line before and after. Prints nothing if the table has
     * no rows.
     */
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
            if (part.size() == ROWS_PER_PART) {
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
            List<List<Cell>> rows = cells(true);
            Optional<TableLayout> layout = layout(rows);
            if (terminal.isPresent()
                    && layout.filter(fitted -> fitted.showsAllProse(table, header))
                            .isEmpty()) {
                List<List<Cell>> brief = cells(false);
                Optional<TableLayout> narrower = layout(brief);
                if (layout.isEmpty()
                        || narrower.filter(fitted -> fitted.showsAllProse(table, header))
                                .isPresent()) {
                    rows = brief;
                    layout = narrower;
                }
            }
            if (layout.isEmpty()) {
                cells(true).stream().skip(1).forEach(row -> printLabelled(row, terminal.orElseThrow()));
            } else {
                hidColumns |= layout.get().hidesAValueOf(rows);
                // In a pipe or a file, print the header only once. In a terminal, repeat it whenever the layout
                // changes.
                boolean needsHeader = printed == null
                        || (terminal.isPresent() && !layout.get().equals(printed));
                for (List<Cell> row : rows.subList(needsHeader ? 0 : 1, rows.size())) {
                    layout.get()
                            .lines(row, i -> part.get(0).get(i) instanceof Number, TextWriter.this::width)
                            .forEach(TextWriter.this::print);
                }
                printed = layout.get();
            }
            part.clear();
        }

        /**
         * Chooses the column widths for {@code rows}, or returns empty if the rows cannot fit the terminal. A long
         * table is printed in several parts. When the output is a pipe or a file, each column stays at least as wide as
         * it was in the previous part.
         */
        private Optional<TableLayout> layout(List<List<Cell>> rows) {
            if (terminal.isPresent()) {
                return TableLayout.fitting(table, rows, terminal.get());
            }
            TableLayout whole = TableLayout.whole(rows, String::length);
            return Optional.of(printed == null ? whole : whole.atLeast(printed));
        }

        /**
         * Returns the text cells that are to be printed next. The first row is the table's header. The other rows are
         * those that have not been printed yet.
         *
         * @param idAndName whether to show both the id and the name of each organization. If false, a row that
         *     describes an organization shows only the id. Other rows, such as those for jobs, show the name if it is
         *     known.
         */
        private List<List<Cell>> cells(boolean idAndName) {
            Set<String> ids = part.stream()
                    .flatMap(List::stream)
                    .filter(Organization.class::isInstance)
                    .map(Object::toString)
                    .collect(toSet());
            Map<String, String> names = ids.isEmpty() ? Map.of() : organizationNames.apply(ids);
            List<List<Cell>> rows =
                    new ArrayList<>(List.of(header.stream().map(Cell::whole).toList()));
            for (List<Object> row : part) {
                rows.add(IntStream.range(0, row.size())
                        .mapToObj(i -> row.get(i) instanceof Organization organization
                                ? organizationCell(organization, names, idAndName)
                                : cell(row.get(i), header.get(i)))
                        .toList());
            }
            return rows;
        }

        private Cell cell(Object value, String column) {
            String text = SafeText.cell(ResultTable.text(value));
            if (value instanceof ResultTable.Reason) {
                return Cell.shortenable(text, 0, REASON_LINES);
            }
            return table.prose().contains(column) ? Cell.prose(text) : Cell.whole(text);
        }

        private Cell organizationCell(Organization organization, Map<String, String> names, boolean idAndName) {
            String id = SafeText.cell(organization.toString());
            String name = names.get(organization.toString());
            if (name == null || (!idAndName && (organization.isSubject() || name.isBlank()))) {
                return Cell.whole(id);
            }
            String before = idAndName ? id + " (" : "";
            return Cell.shortenable(before + SafeText.cell(name) + (idAndName ? ")" : ""), before.length(), 1);
        }

        private void printLabelled(List<Cell> row, Terminal screen) {
            List<String> labelled = IntStream.range(0, row.size())
                    .filter(i -> !row.get(i).text().isEmpty())
                    .mapToObj(i -> header.get(i).toLowerCase(Locale.ROOT) + ": "
                            + row.get(i).text())
                    .toList();
            screen.wrap(labelled, GAP, GAP + GAP).forEach(TextWriter.this::print);
        }
    }
}
