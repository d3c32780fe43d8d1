package ingestgc.output;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.jline.utils.WCWidth;
import picocli.CommandLine.Model.CommandSpec;

/** A terminal of a given width, with methods that wrap and shorten text to fit it. */
public record Terminal(int columns) {
    private static final int FILE_TYPE = 0xF000;
    private static final int CHARACTER_DEVICE = 0x2000;
    private static final Set<Integer> PIPE_OR_SOCKET = Set.of(0x1000, 0xC000);

    /** Returns the terminal that standard output is connected to, or empty if standard output is a pipe or a file. */
    public static Optional<Terminal> ofStandardOutput() {
        return isTerminal("/dev/stdout")
                ? Optional.of(new Terminal(
                        CommandSpec.create().usageMessage().autoWidth(true).width()))
                : Optional.empty();
    }

    /**
     * Returns whether the path {@code stream}, such as {@code /dev/stdout}, refers to a terminal. Any character device
     * is treated as a terminal, so the result is also true for {@code /dev/null}, where the mistake has no effect.
     * {@link System#console} is not used because it cannot test standard output or standard error separately.
     */
    public static boolean isTerminal(String stream) {
        return fileType(stream) == CHARACTER_DEVICE;
    }

    /**
     * Returns whether the path {@code stream} refers to a pipe or a socket. Callers use this to ignore a failed write,
     * which on a pipe means only that the reading program, such as {@code head}, has stopped reading.
     */
    public static boolean isPipe(String stream) {
        return PIPE_OR_SOCKET.contains(fileType(stream));
    }

    private static int fileType(String path) {
        try {
            return (Integer) Files.getAttribute(Path.of(path), "unix:mode") & FILE_TYPE;
        } catch (IOException | UnsupportedOperationException e) {
            return 0;
        }
    }

    /**
     * Returns the number of terminal columns that {@code text} occupies. A CJK character takes two columns, and a
     * combining character takes none.
     */
    static int width(String text) {
        return text.codePoints()
                .map(WCWidth::wcwidth)
                .map(width -> Math.max(0, width))
                .sum();
    }

    /**
     * Joins {@code phrases} with {@code separator} and wraps them into lines that fit the terminal. Every line after
     * the first starts with {@code indent}. A phrase is split at its spaces only if it is too long for one line, and a
     * word is never split.
     */
    List<String> wrap(List<String> phrases, String separator, String indent) {
        List<String> lines = new ArrayList<>(List.of(""));
        for (String phrase : phrases) {
            String gap = separator;
            for (String part :
                    width(indent + phrase) <= columns ? List.of(phrase) : List.of(phrase.split("(?<=\\S) ", -1))) {
                String line = lines.get(lines.size() - 1);
                if (line.isEmpty() || width(line + gap + part) <= columns) {
                    lines.set(lines.size() - 1, line.isEmpty() ? part : line + gap + part);
                } else {
                    lines.add(indent + part);
                }
                gap = " ";
            }
        }
        return lines;
    }

    /** Returns {@code line}, truncated with an ellipsis if it is wider than the terminal. */
    String shorten(String line) {
        if (width(line) <= columns) {
            return line;
        }
        StringBuilder kept = new StringBuilder();
        line.codePoints()
                .takeWhile(next -> width(kept + Character.toString(next) + "...") <= columns)
                .forEachOrdered(kept::appendCodePoint);
        return kept + "...";
    }
}
