package ingestgc.output;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/**
 * The text of one table cell, with the limits on wrapping and shortening it in a narrow terminal.
 *
 * @param minWidth the minimum width of the column, unless the text itself is narrower
 * @param maxLines the maximum number of lines onto which the text is wrapped. Text that does not fit is cut off.
 */
record Cell(String text, int minWidth, int maxLines) {
    private static final int MIN_PROSE_WIDTH = 18;
    private static final int MIN_SHORTENED_WIDTH = 16;

    /** Returns a cell that is never wrapped or shortened. */
    static Cell whole(String text) {
        return new Cell(text, Integer.MAX_VALUE, 1);
    }

    /**
     * Returns a table cell whose text may be wrapped at spaces. A word is never split across lines, so that an id in
     * the text can be copied in one piece.
     */
    static Cell prose(String text) {
        int longestWord =
                Stream.of(text.split(" ", -1)).mapToInt(Terminal::width).reduce(MIN_PROSE_WIDTH, Math::max);
        return new Cell(text, longestWord, Integer.MAX_VALUE);
    }

    /** Returns a cell whose text may be shortened, except for its first {@code kept} characters. */
    static Cell shortenable(String text, int kept, int maxLines) {
        return new Cell(text, kept + MIN_SHORTENED_WIDTH, maxLines);
    }

    /** Returns the cell's text as lines, wrapped and shortened to fit a column of the given width. */
    List<String> lines(int width) {
        Terminal column = new Terminal(width);
        List<String> lines = new ArrayList<>(column.wrap(List.of(text), " ", ""));
        while (lines.size() > maxLines) {
            lines.set(maxLines - 1, lines.get(maxLines - 1) + " " + lines.remove(maxLines));
        }
        return lines.stream().map(column::shorten).toList();
    }
}
