package ingestgc.rule;

import java.time.Duration;
import java.util.List;

/**
 * The operator's choice of jobs to delete, which consists of the grace periods and the namespaces and organizations in
 * scope.
 */
public record Selection(Grace grace, Scope scope) {
    /**
     * Returns the key under which runs with this selection store their position in the scan of the jobs. Selections
     * with the same grace periods, namespaces and organizations have the same key however the settings were written,
     * provided that {@link ListedIds#resolve(Scope)} has normalised their ids.
     */
    public String key() {
        return List.of(
                        grace.byStatus(),
                        scope.namespaces(),
                        scope.organizations(),
                        scope.excludedNamespaces(),
                        scope.excludedOrganizations())
                + grace.afterEmptied().map(Duration::toString).orElse("");
    }
}
