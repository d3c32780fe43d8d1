package ingestgc.output;

import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.IntPredicate;
import java.util.function.ToIntFunction;
import java.util.stream.IntStream;

/**
 * The layout of a text table: which columns are shown, and how wide each column is.
 *
 * @param widths the width of each visible column, by column index
 */
record TableLayout(NavigableMap<Integer, Integer> widths) {
    static final String GAP = "  ";

    /** Returns a layout that shows every column at its full width. The first element of {@code rows} is the header. */
    static TableLayout whole(List<List<Cell>> rows, ToIntFunction<String> width) {
        NavigableMap<Integer, Integer> widths = new TreeMap<>();
        rows.forEach(row -> IntStream.range(0, row.size())
                .forEach(i -> widths.merge(i, width.applyAsInt(row.get(i).text()), Math::max)));
        return new TableLayout(widths);
    }

    /**
     * Returns a layout that fits the width of {@code screen}, or empty if the table cannot be made to fit. Empty
     * columns are omitted, and columns that allow wrapping or shortening are narrowed. If necessary, the table's less
     * important ({@link ResultTable#minor() minor}) columns are hidden.
     */
    static Optional<TableLayout> fitting(ResultTable<?> table, List<List<Cell>> rows, Terminal screen) {
        List<String> header = rows.get(0).stream().map(Cell::text).toList();
        NavigableMap<Integer, Integer> full = whole(rows, Terminal::width).widths;
        full.keySet()
                .removeIf(i ->
                        rows.stream().skip(1).allMatch(row -> row.get(i).text().isEmpty()));
        NavigableMap<Integer, Integer> minWidths = new TreeMap<>(full);
        minWidths.replaceAll((i, width) -> narrowest(rows, i));

        // Remove all minor columns, and then add back each one that fits, starting with the most important.
        NavigableMap<Integer, Integer> all = new TreeMap<>(minWidths);
        List<Integer> minor = new ArrayList<>(table.minor().stream()
                .map(header::indexOf)
                .filter(all::containsKey)
                .toList());
        minWidths.keySet().removeAll(minor);
        if (total(minWidths) > screen.columns()) {
            return Optional.empty();
        }
        Collections.reverse(minor);
        for (int column : minor) {
            minWidths.put(column, all.getOrDefault(column, 0));
            if (total(minWidths) > screen.columns()) {
                minWidths.remove(column);
            }
        }
        // Distribute the spare width one character at a time, always to the narrowest column that is still below its
        // full width.
        for (int spareWidth = screen.columns() - total(minWidths); spareWidth > 0; spareWidth--) {
            minWidths.keySet().stream()
                    .filter(i -> minWidths.getOrDefault(i, 0) < full.getOrDefault(i, 0))
                    .min(Comparator.comparing(i -> minWidths.getOrDefault(i, 0)))
                    .ifPresent(i -> minWidths.merge(i, 1, Integer::sum));
        }
        return Optional.of(new TableLayout(minWidths));
    }

    private static int narrowest(List<List<Cell>> rows, int column) {
        return rows.stream()
                .map(row -> row.get(column))
                .mapToInt(cell -> Math.min(cell.minWidth(), Terminal.width(cell.text())))
                .reduce(0, Math::max);
    }

    private static int total(Map<Integer, Integer> widths) {
        return widths.values().stream().mapToInt(width -> width + GAP.length()).sum() - GAP.length();
    }

    /** Returns a copy of this layout in which each column is at least as wide as it is in {@code other}. */
    TableLayout atLeast(TableLayout other) {
        NavigableMap<Integer, Integer> wider = new TreeMap<>(widths);
        wider.replaceAll((i, width) -> Math.max(width, other.widths.getOrDefault(i, 0)));
        return new TableLayout(wider);
    }

    boolean showsAllProse(ResultTable<?> table, List<String> header) {
        return table.prose().stream().map(header::indexOf).allMatch(widths::containsKey);
    }

    boolean hidesAValueOf(List<List<Cell>> rows) {
        return rows.stream()
                .skip(1)
                .anyMatch(row -> IntStream.range(0, row.size())
                        .anyMatch(i ->
                                !widths.containsKey(i) && !row.get(i).text().isEmpty()));
    }

    /** Formats {@code row} as lines of aligned text. The result has more than one line only if a cell is wrapped. */
    List<String> lines(List<Cell> row, IntPredicate alignsRight, ToIntFunction<String> width) {
        Map<Integer, List<String>> cells = new HashMap<>();
        widths.forEach((i, columnWidth) -> cells.put(
                i,
                width.applyAsInt(row.get(i).text()) <= columnWidth
                        ? List.of(row.get(i).text())
                        : row.get(i).lines(columnWidth)));
        List<String> lines = new ArrayList<>();
        for (int n = 0; n < cells.values().stream().mapToInt(List::size).max().orElse(0); n++) {
            StringBuilder line = new StringBuilder();
            for (Map.Entry<Integer, Integer> column : widths.entrySet()) {
                List<String> cell = cells.getOrDefault(column.getKey(), List.of());
                String text = n < cell.size() ? cell.get(n) : "";
                String padding = " ".repeat(Math.max(0, column.getValue() - width.applyAsInt(text)));
                line.append(alignsRight.test(column.getKey()) ? padding + text : text + padding)
                        .append(GAP);
            }
            lines.add(line.toString().stripTrailing());
        }
        return lines;
    }
}
