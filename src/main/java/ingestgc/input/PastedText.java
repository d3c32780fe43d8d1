package ingestgc.input;

import java.util.List;
import java.util.Map;

/**
 * Cleans and validates text from arguments and environment variables. Such text is often pasted from a ticket, a web
 * page or a file, and can contain invisible characters.
 */
public final class PastedText {
    private PastedText() {}

    /**
     * Returns {@code text} without invisible format characters, such as zero-width spaces and byte-order marks. Each
     * sequence of white space is replaced with one space, and leading and trailing white space is removed.
     */
    public static String clean(String text) {
        return text.replaceAll("\\p{Cf}", "").replaceAll("[\\h\\v]+", " ").strip();
    }

    /**
     * Splits {@code list} into items at commas and white space. An empty item is an error, because it can mean that a
     * shell variable was unset, as in {@code "$A,$B"}.
     *
     * @throws IllegalArgumentException if an item is empty
     */
    public static List<String> items(String list) {
        List<String> items = List.of(clean(list).split(" ?, ?| ", -1));
        if (items.contains("")) {
            throw new IllegalArgumentException("the list has an empty item");
        }
        return items;
    }

    /**
     * Returns all the ids in {@code arguments}. Each argument may contain several ids, separated by commas or white
     * space.
     *
     * @throws UsageException if an id is empty
     */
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
     * Returns {@code text}, the value of the environment variable {@code name}, without surrounding white space and
     * quotes.
     *
     * <p>A value that ends in a {@code #} comment is rejected. A shell would remove the comment, but Docker and systemd
     * keep it when they read an env file. This method cannot tell whether the text after {@code #} is a comment or part
     * of the value. The error message does not include the comment, which might be part of a password.
     */
    public static String variable(String name, String text) {
        if (text.strip().matches("(?s)(\"[^\"]*\"\\s*|'[^']*'\\s*|[^\"'].*\\s)?#.*")) {
            throw new UsageException(
                    name + " ends in a comment, which an env file treats as part of the value: move the comment"
                            + " to a separate line, or put the value in quotes if the # is part of it");
        }
        return unquote(text);
    }

    /**
     * Returns the value of the environment variable {@code name}, or an empty string if the variable is not set. The
     * value is validated and unquoted by {@link #variable(String, String)}.
     */
    public static String variable(Map<String, String> environment, String name) {
        return variable(name, environment.getOrDefault(name, ""));
    }

    /**
     * Returns {@code text} without surrounding white space and without one pair of enclosing quotes. A shell removes
     * such quotes from a variable's value, but {@code docker --env-file} keeps them.
     */
    public static String unquote(String text) {
        return text.strip().replaceFirst("(?s)^([\"'])(.*)\\1$", "$2");
    }

    /**
     * Throws a {@link UsageException} if {@code text} contains the replacement character U+FFFD. Java decodes arguments
     * and environment variables in the locale's encoding, and substitutes U+FFFD for each byte that it cannot decode.
     * Such text is rejected because two different inputs could have produced the same string.
     *
     * @param place where the text came from, such as "argument 2", for the error message
     */
    public static void requireDecoded(String text, String place) {
        if (text.contains("\uFFFD")) {
            throw new UsageException(
                    place + " has a character that could not be decoded, because the locale or the text is not"
                            + " UTF-8; set LC_ALL=C.UTF-8, and give the text in UTF-8");
        }
    }
}
