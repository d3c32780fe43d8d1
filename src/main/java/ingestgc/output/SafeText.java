package ingestgc.output;

import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.regex.Pattern;

/**
 * Makes untrusted text safe to print. Control characters are escaped, so that the text cannot move the cursor or forge
 * a line of output. Credentials in URLs are masked.
 */
public final class SafeText {
    private static final Pattern CREDENTIALS = Pattern.compile("(?i)(?<=://)\\S*(?=@)|(?<=password=)[^&\\s]+");

    /**
     * Matches the user name and password in a URL that appears in a table cell. Unlike {@link #CREDENTIALS}, this
     * pattern ignores an {@code @} in the URL's path or query, where a customer's URL may legitimately contain one. The
     * broader pattern is for messages, which may quote a malformed URL.
     */
    private static final Pattern USER_INFO = Pattern.compile("(?i)(?<=://)[^/?#\\s]*(?=@)|(?<=password=)[^&\\s]+");

    /**
     * Matches the characters that must be escaped: control characters, format characters, and line and paragraph
     * separators. The zero-width joiner and non-joiner are allowed, because several writing systems use them inside
     * words.
     */
    private static final Pattern UNPRINTABLE = Pattern.compile("[\\p{Cc}\\p{Cf}\\p{Zl}\\p{Zp}&&[^\\u200c\\u200d]]");

    private SafeText() {}

    public static String message(String text) {
        return printable(text, CREDENTIALS);
    }

    static String cell(String text) {
        return printable(text, USER_INFO);
    }

    public static String time(Instant instant) {
        return instant.truncatedTo(ChronoUnit.SECONDS).toString();
    }

    private static String printable(String text, Pattern credentials) {
        // Skip both regular expressions if neither can match. That is true of most text, and running them on a million
        // rows is slow.
        if (text.chars().allMatch(c -> c >= ' ' && c <= '~' && c != '@' && c != '=')) {
            return text;
        }
        return UNPRINTABLE
                .matcher(credentials.matcher(text).replaceAll("***"))
                .replaceAll(match -> "\\\\u%04x".formatted(match.group().codePointAt(0)));
    }
}
