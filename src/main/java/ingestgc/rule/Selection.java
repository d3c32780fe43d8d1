package ingestgc.rule;

import java.time.Duration;
import java.util.List;

/** Which jobs the operator wants collected. */
public record Selection(Grace grace, Scope scope) {
    /** Names a resolved selection, however its settings were spelled. The selection's cursor is stored under it. */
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
