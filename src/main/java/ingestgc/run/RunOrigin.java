package ingestgc.run;

import java.util.Map;
import java.util.Objects;

/**
 * How a run was started.
 *
 * @param settings those that differ from their defaults, without any credential
 * @param scheduled whether it speaks for the health of the schedule, as a sweep that a flag narrows does not
 */
public record RunOrigin(Map<String, String> settings, boolean scheduled) {
    public static String version() {
        return Objects.requireNonNullElse(RunOrigin.class.getPackage().getImplementationVersion(), "(unpackaged)");
    }
}
