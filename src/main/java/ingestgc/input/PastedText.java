package ingestgc.input;

import java.util.List;
import java.util.Map;

/** Text that was copied from a ticket, a web page or a file, and so may have characters that nobody can see. */
public final class PastedText {
    private PastedText() {}

    /** Drops zero-width characters and byte-order marks, and makes each run of white space one plain space. */
    public static String clean(String text) {
        return text.replaceAll("\\p{Cf}", "").replaceAll("[\\h\\v]+", " ").strip();
    }

    /**
     * Splits a list at commas and white space. An empty item is refused, since "$A,$B" has one when a variable is
     * unset.
     */
    public static List<String> items(String list) {
        List<String> items = List.of(clean(list).split(" ?, ?| ", -1));
        if (items.contains("")) {
            throw new IllegalArgumentException("the list has an empty item");
        }
        return items;
    }

    /** The same for arguments, each of which may be a list. */
    public static List<String> ids(List<String> arguments) {
        try {
            return arguments.stream()
                    .flatMap(argument -> items(argument).stream())
                    .toList();
        } catch (IllegalArgumentException e) {
            throw new UsageException("an id is empty");
        }
    }

    /**
     * A variable's value. An env file of Docker's or systemd's keeps a comment that a shell would drop, and it cannot
     * be told from part of the value, so it is refused. It is not quoted, since it might be part of a password.
     */
    public static String variable(String name, String text) {
        if (text.strip().matches("(?s)(\"[^\"]*\"\\s*|'[^']*'\\s*|[^\"'].*\\s)?#.*")) {
            throw new UsageException(
                    name + " ends in a comment, from \"#\" on, which an env file keeps as part of the value:"
                            + " put the comment on a line of its own, or the value in quotes if the # belongs to it");
        }
        return unquote(text);
    }

    /** The value of the variable with this name, which is empty if it is not set. */
    public static String variable(Map<String, String> environment, String name) {
        return variable(name, environment.getOrDefault(name, ""));
    }

    /** {@code docker --env-file} keeps the quotes that a shell would take off. */
    public static String unquote(String text) {
        return text.strip().replaceFirst("(?s)^([\"'])(.*)\\1$", "$2");
    }

    /**
     * Java decodes arguments and variables in the locale's encoding, and puts U+FFFD for each byte that it cannot. Two
     * different texts could then read the same.
     */
    public static void requireDecoded(String text, String place) {
        if (text.contains("\uFFFD")) {
            throw new UsageException(
                    place + " has a character that was lost, because the locale or its encoding is not UTF-8;"
                            + " set LC_ALL=C.UTF-8, and give it as UTF-8");
        }
    }
}
