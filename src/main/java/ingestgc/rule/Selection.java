package ingestgc.rule;

import java.time.Duration;
import java.util.List;

/**
 * The operator's choice of jobs to delete, which consists of the grace periods and the namespaces and organizations in
 * scope.
 */
public record Selection(Grace grace, Scope scope) {
    /**
     * Returns a key that identifies this choice of grace periods, namespaces and organizations. A run saves its scan
     * position under this key, so that a later run with the same choice can resume there. Equivalent settings give the
     * same key, even if they were written differently. The ids must first be normalised by
     * {@link ListedIds#resolve(Scope)}.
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
