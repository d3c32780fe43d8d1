package ingestgc.input;

import java.util.Collection;
import java.util.Comparator;
import java.util.Locale;
import java.util.Optional;
import org.apache.commons.text.similarity.LevenshteinDistance;

/** Thrown when an argument, setting, URL or id is invalid. The command then exits with code 2. */
public final class UsageException extends RuntimeException {
    public UsageException(String message) {
        super(message);
    }

    /**
     * Returns an exception for the unknown name {@code typed}. If a name in {@code known} is similar, a "did you mean"
     * suggestion is appended to {@code message}.
     */
    public static UsageException unknown(String message, String typed, Collection<String> known) {
        return new UsageException(message
                + nearest(typed, known)
                        .map(name -> "; did you mean " + name + "?")
                        .orElse(""));
    }

    public static Optional<String> nearest(String typed, Collection<String> known) {
        return known.stream()
                .filter(name -> distance(typed, name) <= (name.length() < 12 ? 2 : 3))
                .min(Comparator.comparingInt(name -> distance(typed, name)));
    }

    private static int distance(String a, String b) {
        return LevenshteinDistance.getDefaultInstance().apply(a.toLowerCase(Locale.ROOT), b.toLowerCase(Locale.ROOT));
    }
}
