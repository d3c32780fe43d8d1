package ingestgc.output;

import static java.util.stream.Collectors.joining;

import ingestgc.output.ResultWriter.Rows;
import java.io.PrintWriter;
import java.util.List;
import java.util.regex.Pattern;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Writes the table in a command's result as CSV, for use in a spreadsheet. Any text outside the table, such as a
 * summary, is logged so that the output remains valid CSV.
 */
public final class CsvWriter extends ResultWriter {
    private static final Logger LOG = LoggerFactory.getLogger(CsvWriter.class);

    /**
     * The Unicode byte order mark, which is written at the start of the output so that Excel reads the file as UTF-8.
     */
    private static final String BYTE_ORDER_MARK = "\uFEFF";

    /** Matches text that a spreadsheet would evaluate as a formula, or convert to a number or a date. */
    private static final Pattern NOT_TEXT =
            Pattern.compile("(?s)[\\h\\v]*[=+@＝＋＠－-].*|[\\t\\r].*|[\\d.,:/ -]+([eE][+-]?\\d+)?");

    private final boolean toTerminal;

    public CsvWriter(PrintWriter out, boolean toTerminal) {
        super(out);
        this.toTerminal = toTerminal;
    }

    @Override
    public <T> Rows<T> open(ResultTable<T> table) {
        out.print(toTerminal ? "" : BYTE_ORDER_MARK);
        write(table.columns().stream().map(ResultTable.Column::csvHeader).toList());
        return item -> write(table.row(item));
    }

    private void write(List<?> row) {
        out.print(row.stream().map(this::field).collect(joining(",", "", "\r\n")));
    }

    /**
     * Formats {@code value} as a CSV field. Numbers and booleans are written as they are, and text is quoted. Text that
     * a spreadsheet would interpret as a formula, number or date is also prefixed with an apostrophe.
     */
    private String field(Object value) {
        String text = toTerminal ? SafeText.cell(ResultTable.text(value)) : ResultTable.text(value);
        if (text.isEmpty() || value instanceof Number || value instanceof Boolean) {
            return text;
        }
        return (NOT_TEXT.matcher(text).matches() ? "\"'" : "\"") + text.replace("\"", "\"\"") + '"';
    }

    @Override
    public void line(String text) {
        LOG.info("{}", text);
    }

    @Override
    void end(String limitedTo) {
        if (!limitedTo.isEmpty()) {
            line("Limited to " + limitedTo + ".");
        }
    }
}
