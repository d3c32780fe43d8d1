package ingestgc.output;

import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.regex.Pattern;

/**
 * Text that is safe to show: it can neither move the cursor nor forge a line, and a URL in it loses its credentials.
 */
public final class SafeText {
    private static final Pattern CREDENTIALS = Pattern.compile("(?i)(?<=://)\\S*(?=@)|(?<=password=)[^&\\s]+");

    /** In a message a URL may be malformed. In a customer's text, an @ after the host is not a credential. */
    private static final Pattern USER_INFO = Pattern.compile("(?i)(?<=://)[^/?#\\s]*(?=@)|(?<=password=)[^&\\s]+");

    /** The two joiners are part of words in several scripts. */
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
        // Most text has nothing to hide, and a million rows are slow to search twice.
        if (text.chars().allMatch(c -> c >= ' ' && c <= '~' && c != '@' && c != '=')) {
            return text;
        }
        return UNPRINTABLE
                .matcher(credentials.matcher(text).replaceAll("***"))
                .replaceAll(match -> "\\\\u%04x".formatted(match.group().codePointAt(0)));
    }
}
