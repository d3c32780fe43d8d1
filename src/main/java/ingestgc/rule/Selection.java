package ingestgc.rule;

import java.time.Duration;
import java.util.List;

/** Which jobs the operator wants collected. */
public record Selection(Grace grace, Scope scope) {
    /** The same for every spelling of a resolved selection. It is stored, as the name of the selection's cursor. */
    public String key() {
        return List.of(
                        grace.byStatus(),
                        scope.namespaces(),
                        scope.organizations(),
                        scope.excludedNamespaces(),
                        scope.excludedOrganizations())
                + grace.empty().map(Duration::toString).orElse("");
    }
}
