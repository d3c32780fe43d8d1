package ingestgc.inspect;

import static ingestgc.db.TransactionProfile.REPORT;
import static ingestgc.host.HostTables.NAMESPACE;
import static ingestgc.host.HostTables.ORGANIZATION;

import ingestgc.batch.Candidate;
import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.ErrorKind;
import ingestgc.db.Sql;
import ingestgc.erase.Expiry;
import ingestgc.input.UsageException;
import ingestgc.outbox.Outbox;
import ingestgc.rule.ListedIds;
import ingestgc.rule.Scope;
import ingestgc.run.Preflight;
import ingestgc.run.RunSettings;
import ingestgc.run.RunStore;
import ingestgc.safety.Finding;
import ingestgc.safety.Grants;
import ingestgc.safety.SafetyChecks;
import ingestgc.schema.SchemaState;
import ingestgc.sweep.NewlyCollectable;
import ingestgc.time.Deadline;
import ingestgc.watch.Watch;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Predicate;
import org.jooq.Condition;

/**
 * Computes the effects of a proposed change to the stored settings, without writing to the database.
 *
 * @param isUnderstood tests whether this release knows and can parse every stored setting
 */
public record ChangePreview(Database db, RunSettings before, RunSettings after, Predicate<RunSettings> isUnderstood) {
    /**
     * The numbers of history records that the next run would delete under the new {@code history} setting, but would
     * have kept under the old setting.
     */
    public record Records(long runs, long collectedJobs, long webhooks) {
        public static final Records NONE = new Records(0, 0, 0);
    }

    /**
     * Throws an exception if the new settings would make every run fail. Problems that already exist under the old
     * settings are ignored, so that they never block an unrelated change. The {@code doctor} command reports those
     * problems.
     */
    public void requireUsable(Scope changedLists) {
        if (!changedLists.equals(Scope.ALL)) {
            SafetyChecks.requireVisible(db, ORGANIZATION, NAMESPACE);
            new ListedIds(db).resolve(changedLists);
        }
        Grants grants = Grants.of(db);
        List<Finding> lacking = new ArrayList<>(Preflight.missingGrantsForSettings(db, grants, after.sweep(), true));
        lacking.removeAll(Preflight.missingGrantsForSettings(db, grants, before.sweep(), true));
        try {
            SafetyChecks.refuseWithFixes(lacking);
            if (afterEmptied(after).isPresent() && !afterEmptied(after).equals(afterEmptied(before))) {
                Preflight.requireWatch(db);
            }
        } catch (DatabaseException e) {
            throw e.kind() == ErrorKind.UNSUITABLE
                    ? new UsageException("this change would stop every run: " + e.getMessage())
                    : e;
        }
    }

    /**
     * Finds the jobs that the new settings would delete and the old settings would keep. Passes each job to
     * {@code jobs}, and returns the count.
     */
    public NewlyCollectable.Count newlyCollectable(Deadline deadline, Consumer<Candidate> jobs) {
        if (!canStart(after)
                || (isUnderstood.test(before)
                        && before.sweep().selection().equals(after.sweep().selection())
                        && before.sweep().maxMissingDocuments() == after.sweep().maxMissingDocuments())) {
            return new NewlyCollectable.Count(0, true);
        }
        Grants grants = SafetyChecks.require(db, false);
        // Build the old rules last. Otherwise a job whose grace period ends between the two calls would be counted as
        // newly collectable.
        NewlyCollectable.Policy next = policy(after, grants);
        Optional<NewlyCollectable.Policy> old =
                Optional.of(before).filter(this::canStart).map(settings -> policy(settings, grants));
        return new NewlyCollectable(db, old, next).find(deadline, jobs);
    }

    /**
     * Returns whether a run could start with the given settings. Settings that worked in the past may no longer work.
     * For example, {@code grace-empty} needs the optional triggers in {@code sql/watch.sql}, and someone may have
     * removed those triggers.
     */
    private boolean canStart(RunSettings settings) {
        return isUnderstood.test(settings)
                && (afterEmptied(settings).isEmpty() || Watch.read(db, false).isOn())
                && Preflight.missingGrantsForSettings(db, Grants.of(db), settings.sweep(), false)
                        .isEmpty();
    }

    private static Optional<Duration> afterEmptied(RunSettings settings) {
        return settings.sweep().selection().grace().afterEmptied();
    }

    private NewlyCollectable.Policy policy(RunSettings settings, Grants grants) {
        return new NewlyCollectable.Policy(
                Preflight.rules(db, settings.sweep().selection()),
                Preflight.missingDocuments(db, settings.sweep(), grants));
    }

    public Records newlyExpired() {
        if (before.history().equals(after.history())) {
            return Records.NONE;
        }
        Function<String, Condition> onlyNow = createdAt -> after.history()
                .hasExpired(createdAt)
                .asCondition()
                .andNot(before.history().hasExpired(createdAt).asCondition());
        return Sql.of("select ({runs}) as runs, ({collectedJobs}) as collected_jobs, ({webhooks}) as webhooks")
                .with("runs", RunStore.countPrunable(onlyNow.apply("started_at")))
                .with("collectedJobs", Expiry.countPrunable(onlyNow.apply("collected_at")))
                .with("webhooks", Outbox.countPrunable(onlyNow.apply("finished_at"), after.history()))
                .first(SchemaState.of(db).tablesOrEmpty(db).withProfile(REPORT), Records.class)
                .orElse(Records.NONE);
    }
}
