package ingestgc.run;

import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.rule.ListedIds;
import ingestgc.rule.MissingDocuments;
import ingestgc.rule.Rules;
import ingestgc.rule.Selection;
import ingestgc.safety.Finding;
import ingestgc.safety.Grants;
import ingestgc.safety.Permission;
import ingestgc.safety.Replicas;
import ingestgc.safety.SafetyChecks;
import ingestgc.schema.DatabaseIdentity;
import ingestgc.schema.Migrations;
import ingestgc.schema.Replication;
import ingestgc.schema.SchemaState;
import ingestgc.sweep.Bookkeeping;
import ingestgc.sweep.SweepSettings;
import ingestgc.watch.Watch;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.BiConsumer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The result of the checks that precede a run. The static methods perform those checks, which a dry run and the
 * {@code explain} command also use.
 *
 * @param rules the rules that select the jobs to delete
 * @param missingDocuments the safeguard that skips namespaces whose documents appear to have been lost
 * @param bookkeeping what to record for each deleted job
 */
public record Preflight(Rules rules, MissingDocuments missingDocuments, Bookkeeping bookkeeping) {
    private static final Logger LOG = LoggerFactory.getLogger(Preflight.class);

    /**
     * Throws an exception if ingest-gc must not write to this database at all. That is the case if the database is a
     * logical replication subscriber, or if a newer release of ingest-gc has upgraded the ingest_gc schema.
     */
    public static void requireMayWrite(Database db) {
        Replication.refuseOnSubscriber(db);
        SchemaState.of(db);
    }

    /**
     * Checks that the database is safe and the settings are usable, and throws an exception before writing anything if
     * they are not.
     *
     * <p>If {@code writing} is true, this method then creates or upgrades the ingest_gc schema. If webhooks are also
     * enabled, it throws an exception if the database may be a copy of the production database, because webhooks sent
     * from a copy would reach real customers.
     */
    public static Preflight run(Database db, RunSettings settings, boolean writing) {
        return run(db, settings, SafetyChecks.require(db, writing), writing);
    }

    /**
     * Checks that a run can use the given settings, and returns the rules for deleting jobs. For example, this method
     * throws an exception if the database role lacks a privilege that the settings need. The caller must already have
     * run the {@link SafetyChecks}.
     *
     * <p>If {@code writing} is true, this method also creates or upgrades the ingest_gc schema.
     *
     * @see #run(Database, RunSettings, boolean)
     */
    public static Preflight run(Database db, RunSettings settings, Grants grants, boolean writing) {
        SweepSettings sweep = settings.sweep();
        SafetyChecks.refuseWithFixes(missingGrantsForSettings(db, grants, sweep, writing));
        Rules rules = rules(db, sweep.selection());
        if (writing) {
            if (Migrations.isPending(db, rules.schema())) {
                Migrations.apply(db, false);
                rules = rules.withSchema(SchemaState.of(db));
            }
            if (settings.webhooks().enabled()) {
                DatabaseIdentity.requireReal(db);
            }
            DatabaseIdentity.announce(db, !settings.webhooks().enabled());
            new ListedIds(db).remember(rules.selection().scope());
        } else if (rules.schema().status() == SchemaState.Status.READY) {
            DatabaseIdentity.warnIfClone(db);
        }
        sweep.selection().grace().warning().ifPresent(LOG::warn);
        return new Preflight(rules, missingDocuments(db, sweep, grants), bookkeeping(settings, grants));
    }

    /**
     * Builds the rules that select the jobs to delete, as of the database's current time. Throws an exception if the
     * role cannot read the holds or the stored settings.
     *
     * @param typed the grace periods, and the organizations and namespaces to include or exclude. Their ids are as the
     *     operator entered them, and this method converts them to the form that Agentset stores.
     */
    public static Rules rules(Database db, Selection typed) {
        SchemaState schema = SchemaState.of(db);
        SafetyChecks.refuseWithFixes(Grants.findUnreadableHoldsOrSettings(db, schema));
        Selection selection = new Selection(typed.grace(), new ListedIds(db).resolve(typed.scope()));
        Optional<Instant> watchedSince =
                typed.grace().afterEmptied().map(grace -> requireWatch(db).since(db, schema));
        return new Rules(selection, db.now(), schema, watchedSince);
    }

    /**
     * Returns the {@link Watch}, the optional triggers that record changes to jobs, or throws an exception if the
     * triggers are not installed and usable. The {@code grace-empty} setting needs the triggers in order to know when a
     * job lost its documents.
     */
    public static Watch requireWatch(Database db) {
        Watch watch = Watch.read(db, false);
        if (!watch.isOn()) {
            throw DatabaseException.unsuitable("grace-empty needs the watch, sql/watch.sql, which is "
                    + watch.state().label().replace('-', ' '));
        }
        return watch;
    }

    /**
     * Returns a finding for each privilege that the settings require and the database role lacks. Three optional
     * features need extra privileges: keeping undo copies, detecting missing documents and measuring replica lag. Only
     * the features that the settings enable are checked.
     */
    public static List<Finding> missingGrantsForSettings(
            Database db, Grants grants, SweepSettings sweep, boolean writing) {
        List<Finding> findings = new ArrayList<>();
        BiConsumer<Permission, String> needs = (access, purpose) -> grants.lacking(access)
                .forEach(finding ->
                        findings.add(new Finding(finding.check(), finding.problem() + purpose, finding.fix())));
        if (writing && !sweep.undoWindow().isZero()) {
            needs.accept(Permission.UNDO, ", which it needs to keep copies for undo unless `undo-window` is 0");
        }
        if (sweep.maxMissingDocuments() < 100) {
            needs.accept(
                    Permission.COUNT_DOCUMENTS,
                    ", which it needs to detect missing documents unless `max-missing-documents` is 100%");
        }
        if (writing && sweep.maxReplicaLag().isPresent()) {
            findings.addAll(Replicas.findings(db));
        }
        return findings;
    }

    public static MissingDocuments missingDocuments(Database db, SweepSettings sweep, Grants grants) {
        return new MissingDocuments(db, sweep.maxMissingDocuments(), grants);
    }

    public static Bookkeeping bookkeeping(RunSettings settings, Grants grants) {
        return new Bookkeeping(
                settings.history(),
                settings.sweep().undoWindow(),
                grants.allow(Permission.EXTERNAL_IDS),
                settings.webhooks().enabled());
    }
}
