package ingestgc.output;

import java.io.PrintWriter;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Consumer;
import java.util.stream.Stream;

/**
 * Writes a command's result in one output format. The result is written as the command produces it, so a long list need
 * not be held in memory. The command supplies table rows, JSON fields and lines of text, and each format ignores the
 * parts that do not apply to it.
 */
public abstract sealed class ResultWriter permits TextWriter, JsonWriter, CsvWriter {
    /**
     * A table that is being written to the output. Each accepted item becomes one row, and {@link #close} ends the
     * table.
     */
    public interface Rows<T> extends Consumer<T>, AutoCloseable {
        @Override
        default void close() {}
    }

    final PrintWriter out;
    /**
     * A description of the namespaces and organizations to which the command was limited, or an empty string if it was
     * not limited.
     */
    private String limit = "";

    private String summary = "";

    ResultWriter(PrintWriter out) {
        this.out = out;
    }

    public abstract <T> Rows<T> open(ResultTable<T> table);

    /**
     * Writes {@code items} as a table and returns the number of items written. Stops early if standard output has been
     * closed, for example by {@code head}.
     */
    public final <T> long rows(ResultTable<T> table, Stream<T> items) {
        LongAdder written = new LongAdder();
        try (Rows<T> rows = open(table)) {
            items.takeWhile(item -> !System.out.checkError()).forEachOrdered(item -> {
                rows.accept(item);
                written.increment();
            });
        }
        return written.sum();
    }

    /** Returns whether the result is written as text to a terminal. Commands use this to shorten long lists. */
    public boolean isTerminal() {
        return false;
    }

    /**
     * Adds the fields of {@code value}, which is a record or a map, to the JSON result. Other formats ignore the call.
     */
    public void fields(Object value) {}

    /**
     * Writes a line of text, wrapped to the width of the terminal. JSON output ignores the line, and CSV output logs
     * it.
     */
    public void line(String text) {}

    /**
     * Writes a line of text without wrapping it, for example SQL that the user will copy. Only text output writes the
     * line.
     */
    public void verbatim(String text) {}

    /** Sets the sentence that is recorded as the command's result in the audit trail. The sentence is not printed. */
    public final void audited(String sentence) {
        summary = sentence;
    }

    /**
     * Reports what the command did. Writes {@code fields} to JSON output and {@code sentence} to text output, and keeps
     * {@code sentence} for the audit trail.
     */
    public final void summary(Object fields, String sentence) {
        audited(sentence);
        fields(fields);
        line(sentence);
    }

    /**
     * Returns the description of the command's result for the audit trail. It has three parts: the command's own
     * summary, such as "Restored: 3.", the namespaces and organizations that the command was limited to, and
     * {@code ending}.
     */
    public final String summaryWith(String ending) {
        String rest = ((limit.isEmpty() ? "" : "Limited to " + limit + ". ") + ending).strip();
        return (summary + (summary.isEmpty() || summary.endsWith(".") || rest.isEmpty() ? " " : ". ") + rest).strip();
    }

    /**
     * Records that the command applies only to certain namespaces and organizations, so that the end of its output can
     * say so.
     *
     * @param lists a description of those namespaces and organizations
     */
    public final void limitedTo(String lists) {
        limit = lists;
    }

    /**
     * Finishes writing the command's result and flushes the output. Another result may follow, as in {@code serve},
     * which writes one result for each sweep.
     */
    public final void end() {
        end(limit);
        out.flush();
    }

    abstract void end(String limitedTo);
}
