package ingestgc.run;

import java.util.Map;
import java.util.Objects;

/**
 * How a run was started.
 *
 * @param settings those that differ from their defaults, without any credential
 * @param scheduled false if the flag --namespace or --organization narrowed it, which makes it a manual run
 */
public record RunOrigin(Map<String, String> settings, boolean scheduled) {
    /** A list of ids can run to megabytes. */
    public static String shortened(String value) {
        return value.length() <= 200 ? value : value.substring(0, 200) + "... (" + value.length() + " characters)";
    }

    public static String version() {
        return Objects.requireNonNullElse(RunOrigin.class.getPackage().getImplementationVersion(), "(unpackaged)");
    }
}
