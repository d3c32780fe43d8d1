package ingestgc.rule;

import java.time.Duration;
import java.util.List;

/**
 * The operator's choice of jobs to delete, which consists of the grace periods and the namespaces and organizations in
 * scope.
 */
public record Selection(Grace grace, Scope scope) {
    /**
     * Returns the key under which this selection's scan cursor is stored. Once their ids are resolved, equal selections
     * have the same key, however their settings were written.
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
