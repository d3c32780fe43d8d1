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

/** The terminal that standard output leads to, and how text fits into it. */
public record Terminal(int columns) {
    private static final int FILE_TYPE = 0xF000;
    private static final int CHARACTER_DEVICE = 0x2000;
    private static final Set<Integer> PIPE_OR_SOCKET = Set.of(0x1000, 0xC000);

    /** Empty for a pipe or a file. */
    public static Optional<Terminal> ofStandardOutput() {
        return isTerminal("/dev/stdout")
                ? Optional.of(new Terminal(
                        CommandSpec.create().usageMessage().autoWidth(true).width()))
                : Optional.empty();
    }

    /**
     * {@link System#console} speaks only for standard input and output together. It does no harm that /dev/null passes.
     */
    public static boolean isTerminal(String stream) {
        return fileType(stream) == CHARACTER_DEVICE;
    }

    /** A write to a pipe fails only when its reader has stopped reading. */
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

    /** A CJK character takes two columns, and a combining one none. */
    static int width(String text) {
        return text.codePoints()
                .map(WCWidth::wcwidth)
                .map(width -> Math.max(0, width))
                .sum();
    }

    /** Fills lines with these phrases. One that does not fit a line is broken at its spaces, and a word never is. */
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

    /** Returns the line, cut off and ending in dots if it is wider than the terminal. */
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
