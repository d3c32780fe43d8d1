package ingestgc.output;

import java.io.PrintWriter;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Consumer;
import java.util.stream.Stream;

/**
 * Writes a command's result while the command makes it, so that a long list need not be in memory. The command hands
 * over its rows, fields and sentences, and each format writes the parts that it has a place for.
 */
public abstract sealed class ResultWriter permits TextWriter, JsonWriter, CsvWriter {
    /** A list that is being written. */
    public interface Rows<T> extends Consumer<T>, AutoCloseable {
        @Override
        default void close() {}
    }

    final PrintWriter out;
    /** The lists that narrowed the command, or empty. */
    private String limit = "";

    private String summary = "";

    ResultWriter(PrintWriter out) {
        this.out = out;
    }

    public abstract <T> Rows<T> open(ResultTable<T> table);

    /** Writes the items and returns their number. It stops early if the reader has gone, as {@code head} does. */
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

    /** Whether a person reads it as it comes, so that a long list had better be cut short. */
    public boolean isTerminal() {
        return false;
    }

    /** For JSON: the fields of a record or a map. */
    public void fields(Object value) {}

    /** For text: a line, which is wrapped to fit a terminal. */
    public void line(String text) {}

    /** For text: a line that must stay one, such as SQL that is to be pasted. */
    public void verbatim(String text) {}

    /** What the command did, for the audit trail alone. */
    public final void audited(String sentence) {
        summary = sentence;
    }

    /** What the command did, for JSON, for text and for the audit trail. */
    public final void summary(Object fields, String sentence) {
        audited(sentence);
        fields(fields);
        line(sentence);
    }

    /** For the audit trail: that sentence, the lists that narrowed the command, and how it ended. */
    public final String summaryWith(String ending) {
        String rest = ((limit.isEmpty() ? "" : "Limited to " + limit + ". ") + ending).strip();
        return (summary + (summary.isEmpty() || summary.endsWith(".") || rest.isEmpty() ? " " : ". ") + rest).strip();
    }

    /** Has each result say that these lists narrowed the command. */
    public final void limitedTo(String lists) {
        limit = lists;
    }

    /** Ends one result. Only {@code serve} has several. */
    public final void end() {
        end(limit);
        out.flush();
    }

    abstract void end(String limitedTo);
}
