package ingestgc.run;

import java.util.Map;
import java.util.Objects;

/**
 * Describes how a run was started.
 *
 * @param settings the settings that differ from their defaults, with secret values masked
 * @param scheduled false for a manual run, which is a run restricted by {@code --namespace} or {@code --organization}
 */
public record RunOrigin(Map<String, String> settings, boolean scheduled) {
    /**
     * Truncates a setting's value to 200 characters for display, and appends its full length if it was longer. A list
     * of organization or namespace ids can be megabytes long.
     */
    public static String shortened(String value) {
        return value.length() <= 200 ? value : value.substring(0, 200) + "... (" + value.length() + " characters)";
    }

    public static String version() {
        return Objects.requireNonNullElse(RunOrigin.class.getPackage().getImplementationVersion(), "(unpackaged)");
    }
}
