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

/** The checks before a run, and what they found that it may do. A dry run and {@code explain} pass the same ones. */
public record Preflight(Rules rules, MissingDocuments missingDocuments, Bookkeeping bookkeeping) {
    private static final Logger LOG = LoggerFactory.getLogger(Preflight.class);

    /**
     * Refuses if nothing at all may be written: a subscription writes to this database, or the schema is newer than
     * this jar.
     */
    public static void requireMayWrite(Database db) {
        Replication.refuseOnSubscriber(db);
        SchemaState.of(db);
    }

    /**
     * Refuses an unsafe database or bad settings before anything is written. For a run that writes, it then upgrades
     * our schema, and refuses a clone of the database unless webhooks are off.
     */
    public static Preflight run(Database db, RunSettings settings, boolean writing) {
        return run(db, settings, SafetyChecks.require(db, writing), writing);
    }

    /** The same after the safety checks. */
    public static Preflight run(Database db, RunSettings settings, Grants grants, boolean writing) {
        SweepSettings sweep = settings.sweep();
        SafetyChecks.refuseWithFixes(lackingForSettings(db, grants, sweep, writing));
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

    /** The rules as of now, for a selection as it was typed. It refuses a role that cannot read the holds. */
    public static Rules rules(Database db, Selection typed) {
        SchemaState schema = SchemaState.of(db);
        SafetyChecks.refuseWithFixes(Grants.onGuards(db, schema));
        Selection selection = new Selection(typed.grace(), new ListedIds(db).resolve(typed.scope()));
        Optional<Instant> watchedSince =
                typed.grace().afterEmptied().map(grace -> requireWatch(db).since(db, schema));
        return new Rules(selection, db.now(), schema, watchedSince);
    }

    /** For {@code grace-empty}. */
    public static Watch requireWatch(Database db) {
        Watch watch = Watch.read(db, false);
        if (!watch.isOn()) {
            throw DatabaseException.unsuitable("grace-empty needs the watch, sql/watch.sql, which is "
                    + watch.state().label().replace('-', ' '));
        }
        return watch;
    }

    /**
     * The grants that these settings need and the role lacks. A role that cannot apply a guard is refused, unless a
     * setting turns the guard off.
     */
    public static List<Finding> lackingForSettings(Database db, Grants grants, SweepSettings sweep, boolean writing) {
        List<Finding> findings = new ArrayList<>();
        BiConsumer<Permission, String> needs = (access, purpose) -> grants.lacking(access)
                .forEach(finding ->
                        findings.add(new Finding(finding.check(), finding.problem() + purpose, finding.fix())));
        if (writing && !sweep.undoWindow().isZero()) {
            needs.accept(Permission.UNDO, ", which it needs to keep copies unless `undo-window` is 0");
        }
        if (sweep.maxMissingDocuments() < 100) {
            needs.accept(
                    Permission.COUNT_DOCUMENTS,
                    ", which it needs to notice missing documents unless `max-missing-documents` is 100%");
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
