package ingestgc.run;

import ingestgc.db.Retention;
import ingestgc.input.UsageException;
import ingestgc.outbox.WebhookSettings;
import ingestgc.rule.Scope;
import ingestgc.sweep.SweepSettings;
import java.time.Duration;
import java.util.Optional;

/**
 * Everything that a run needs to be told.
 *
 * @param stored the stored settings that these settings are based on. The run stops if they change.
 * @param storedLists the schedule's lists, which a flag may have replaced for this run
 * @param refusal why nothing may be deleted, erased or sent under these settings, if that is so
 */
public record RunSettings(
        Duration maxDuration,
        Duration recoveryBudget,
        Retention history,
        SweepSettings sweep,
        WebhookSettings webhooks,
        RunOrigin origin,
        StoredSettings stored,
        Scope storedLists,
        Optional<String> refusal) {
    public void requireAccepted() {
        if (refusal.isPresent()) {
            throw new UsageException(refusal.get());
        }
    }

    /** The lists, as they were typed. */
    public Scope scope() {
        return sweep.selection().scope();
    }
}
