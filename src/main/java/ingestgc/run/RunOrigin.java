package ingestgc.run;

import java.util.Map;
import java.util.Objects;
import java.util.Set;

/**
 * How a run was started.
 *
 * @param settings those that differ from their defaults, without any credential
 * @param scheduled false if the flag --namespace or --organization narrowed it, which makes it a manual run
 * @param omitted the names of the {@link ScheduleSettings} that it would use, and that no source gave it
 * @param toRemember what it stores in those. An empty value is to be forgotten.
 */
public record RunOrigin(
        Map<String, String> settings, boolean scheduled, Set<String> omitted, Map<String, String> toRemember) {
    /** A list of ids can run to megabytes. */
    public static String shortened(String value) {
        return value.length() <= 200 ? value : value.substring(0, 200) + "... (" + value.length() + " characters)";
    }

    public static String version() {
        return Objects.requireNonNullElse(RunOrigin.class.getPackage().getImplementationVersion(), "(unpackaged)");
    }
}
