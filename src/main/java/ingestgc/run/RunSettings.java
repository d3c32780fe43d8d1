package ingestgc.run;

import ingestgc.db.Retention;
import ingestgc.input.UsageException;
import ingestgc.outbox.WebhookSettings;
import ingestgc.rule.Scope;
import ingestgc.sweep.SweepSettings;
import java.time.Duration;
import java.util.Optional;

/**
 * All the settings that a run needs.
 *
 * @param stored the values that the run read from the settings table in the database. The run stops if an operator
 *     changes those values.
 * @param storedScope the organizations and namespaces that the settings table includes or excludes. This can differ
 *     from {@link #scope}, because command-line flags can replace those lists for one run.
 * @param refusal the reason why a run must not delete, erase or send anything with these settings, or empty if the
 *     settings are accepted
 */
public record RunSettings(
        Duration maxDuration,
        Duration recoveryBudget,
        Retention history,
        SweepSettings sweep,
        WebhookSettings webhooks,
        RunOrigin origin,
        StoredSettings stored,
        Scope storedScope,
        Optional<String> refusal) {
    public void requireAccepted() {
        if (refusal.isPresent()) {
            throw new UsageException(refusal.get());
        }
    }

    /**
     * Returns the organizations and namespaces that this run includes or excludes, with their ids as the operator
     * entered them.
     */
    public Scope scope() {
        return sweep.selection().scope();
    }
}
