package ingestgc.cli;

import static ingestgc.db.TransactionProfile.LONG_INDEXED;
import static java.util.stream.Collectors.joining;

import ingestgc.batch.Candidate;
import ingestgc.db.Database;
import ingestgc.hold.Pause;
import ingestgc.inspect.ChangePreview;
import ingestgc.outbox.ActiveClaims;
import ingestgc.output.ResultTable;
import ingestgc.output.ResultTable.Organization;
import ingestgc.output.ResultWriter;
import ingestgc.output.ResultWriter.Rows;
import ingestgc.rule.ListedIds;
import ingestgc.run.Failure;
import ingestgc.run.StoredSettings;
import ingestgc.schema.SchemaState;
import ingestgc.settings.Setting;
import ingestgc.settings.SettingState;
import ingestgc.settings.Settings;
import ingestgc.settings.SettingsChange;
import ingestgc.settings.SettingsChange.Change;
import ingestgc.settings.SettingsChange.ItemChange;
import ingestgc.sweep.NewlyCollectable;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Previews or stores a change to the stored settings, for the {@code settings} command. */
record SettingsUpdate(Invocation call, SettingsChange change) {
    private static final Logger LOG = LoggerFactory.getLogger(SettingsUpdate.class);

    private static final ResultTable<ItemChange> ITEMS = ResultTable.<ItemChange>named("changedItems")
            .column("LIST", ItemChange::name)
            .column("CHANGE", ItemChange::change)
            .column(
                    "ITEM",
                    one -> one.organization().<Object>map(Organization::subject).orElse(one.item()));

    /**
     * Prints the requested change to the stored settings and its effects, without storing the change, and returns the
     * command's exit code. The exit code is 0 if there is nothing to change, and 2 otherwise.
     */
    int preview(boolean listJobs) {
        ResultWriter out = call.out();
        ChangePreview preview = check();
        showChanges();
        NewlyCollectable.Count count;
        try (Rows<Candidate> jobs = listJobs ? out.open(SweepCommand.JOBS) : job -> {}) {
            count = preview.newlyCollectable(call.deadline(), jobs);
        }
        ChangePreview.Records expired = preview.newlyExpired();
        record Previewed(long newlyCollectable, boolean complete, ChangePreview.Records newlyExpired, boolean stored) {}
        out.fields(new Previewed(count.jobs(), count.complete(), expired, false));
        if (change.list().isEmpty()) {
            return 0;
        }
        out.line("Additional jobs that the new settings would delete now: "
                + (count.complete() ? count.jobs() : "at least " + count.jobs() + ", before the count was cut short")
                + "."
                + (count.jobs() > 0 && !listJobs ? " Add --list to see them." : ""));
        if (change.changes(Setting.HISTORY)) {
            out.line("Additional records that the new history setting would erase now: "
                    + "%s runs, %s collected jobs and %s webhooks."
                            .formatted(expired.runs(), expired.collectedJobs(), expired.webhooks()));
        }
        out.line("Nothing was stored. Add --yes to store this change.");
        return Failure.USAGE;
    }

    int store() {
        check();
        boolean changes = !change.list().isEmpty();
        if (changes) {
            Database db = call.db();
            call.prepareToWrite(true);
            // Record the namespace and organization ids in the changed settings. Otherwise a sweep would reject an id
            // as unknown once Agentset has deleted its namespace or organization.
            ListedIds listed = new ListedIds(db);
            listed.remember(listed.resolve(change.changedLists()));
            String result = change.list().stream()
                    .map(one -> one.name() + " was " + describe(one, change.before(), one.from()) + " and is "
                            + describe(one, change.after(), one.to()))
                    .collect(joining("; ", "", "."));
            db.transaction(LONG_INDEXED, tx -> {
                change.before().replaceWith(change.after(), tx);
                call.audit().finishIn(tx, result);
                return true;
            });
            call.out().audited(result);
        }
        showChanges();
        record Stored(@Nullable Long newlyCollectable, boolean stored) {}
        call.out().fields(new Stored(null, changes));
        // Wait for transactions and webhook requests that may still be using the old values. Wait even if nothing
        // changed, because this command may be the retry of a command that was interrupted during this wait.
        if (SchemaState.of(call.db()).status() == SchemaState.Status.READY) {
            Pause.awaitTransactionsInProgress(call.db());
            ActiveClaims.awaitAll(call.db(), call.deadline());
        }
        if (changes) {
            call.out().line("Stored. No process deletes, erases or sends under the old values any more.");
        }
        return 0;
    }

    private ChangePreview check() {
        Settings after = Settings.of(change.after());
        ChangePreview preview = new ChangePreview(
                call.db(),
                Settings.of(change.before()).runSettings(Settings.Use.PREVIEW),
                after.runSettings(Settings.Use.PREVIEW),
                run -> Settings.of(run.stored()).unusableStoredSettings().isEmpty());
        preview.requireUsable(change.changedLists());
        after.grace().warning().ifPresent(LOG::warn);
        if (change.changes(Setting.WEBHOOKS) && after.webhooksAreOff()) {
            LOG.warn("customers are never notified of jobs that are deleted while webhooks are off");
        }
        if (change.changes(Setting.UNDO_WINDOW)
                && after.get(Setting.UNDO_WINDOW).isZero()) {
            LOG.warn("jobs that are deleted while undo-window is 0 cannot be restored");
        }
        return preview;
    }

    private void showChanges() {
        ResultTable<Change> table = ResultTable.<Change>named("changes")
                .column("SETTING", Change::name)
                .column("FROM", one -> describe(one, change.before(), briefly(one.from())))
                .column("TO", one -> describe(one, change.after(), briefly(one.to())))
                .prose("FROM", "TO");
        if (call.out().rows(table, change.list().stream()) == 0) {
            call.out().line("That changes nothing.");
        }
        call.out().rows(ITEMS, change.items());
        if (change.changes(Setting.WEBHOOKS)
                && Settings.of(change.after()).get(Setting.WEBHOOKS).equals("agentset")) {
            call.out()
                    .line("With this change, every process that runs `sweep`, `serve` or `deliver` needs the"
                            + " variable TRIGGER_SECRET_KEY, and exits with code 2 without it.");
        }
    }

    /**
     * Returns a setting's {@code value} for display in a table cell. A list that is too long for the cell is replaced
     * with a summary such as "a list of 12". A separate table shows the items that are added to or removed from that
     * list.
     */
    private static @Nullable String briefly(@Nullable String value) {
        return value != null && value.length() > SettingsCommand.MAX_CELL_LENGTH
                ? "a list of " + value.split(",", -1).length
                : value;
    }

    private static String describe(Change one, StoredSettings settings, @Nullable String value) {
        SettingState.Source source = SettingState.source(one.name(), settings);
        return Objects.requireNonNullElse(value, "none")
                + (source == SettingState.Source.STORED ? "" : " (" + source.label() + ")");
    }
}
