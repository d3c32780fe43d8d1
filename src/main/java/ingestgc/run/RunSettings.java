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
 * @param stored the stored settings that these settings are based on. The run stops if they change.
 * @param storedScope the organizations and namespaces that the stored settings include or exclude. A flag may have
 *     replaced these lists for this run.
 * @param refusal the reason why nothing may be deleted, erased or sent under these settings, or empty if the settings
 *     are accepted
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
