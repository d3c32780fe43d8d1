package ingestgc.run;

import ingestgc.db.Database;
import ingestgc.db.Migrations;
import ingestgc.db.OurSchema;
import ingestgc.host.Access;
import ingestgc.host.Finding;
import ingestgc.host.Grants;
import ingestgc.host.Replicas;
import ingestgc.host.Safety;
import ingestgc.rule.Rules;
import ingestgc.sweep.RecordSettings;
import ingestgc.sweep.SweepSettings;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiConsumer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The checks before a run, and what they found that it may do. A dry run and {@code explain} pass the same ones. */
public record Preflight(Rules rules, RecordSettings records) {
    private static final Logger LOG = LoggerFactory.getLogger(Preflight.class);

    /** Every refusal but that of a copy comes before the first write. Without {@code writing} there is none. */
    public static Preflight check(Database db, RunSettings settings, boolean writing) {
        Grants grants = Safety.require(db, writing);
        SweepSettings sweep = settings.sweep();
        Safety.refuseWithFixes(lackingForSettings(db, grants, sweep, writing));
        Rules rules = Rules.resolve(sweep.selection(), db);
        if (writing) {
            if (!rules.schema().isCurrent()) {
                Migrations.upgrade(db, true);
                rules = rules.in(OurSchema.read(db));
            }
            if (settings.webhooks().enabled()) {
                db.identity().requireReal(db);
            }
            db.identity().announce(db);
            rules.selection().scope().remember(db, settings.history().length());
        }
        sweep.selection().grace().warning().ifPresent(LOG::warn);
        return new Preflight(
                rules,
                new RecordSettings(
                        settings.history(),
                        sweep.undoWindow(),
                        grants.allow(Access.EXTERNAL_IDS),
                        settings.webhooks().enabled()));
    }

    /** A guard that the role cannot apply refuses the run, unless a setting turns that guard off. */
    static List<Finding> lackingForSettings(Database db, Grants grants, SweepSettings sweep, boolean writing) {
        List<Finding> findings = new ArrayList<>();
        BiConsumer<Access, String> needs = (access, purpose) -> grants.lacking(access)
                .forEach(finding -> findings.add(new Finding("grants", finding.problem() + purpose, finding.fix())));
        if (writing && !sweep.undoWindow().isZero()) {
            needs.accept(Access.UNDO, ", which it needs to keep copies unless `undo-window` is 0");
        }
        if (sweep.maxMissingDocuments() < 100) {
            needs.accept(
                    Access.COUNT_DOCUMENTS,
                    ", which it needs to notice missing documents unless `max-missing-documents` is 100%");
        }
        if (writing && sweep.maxReplicaLag().isPresent()) {
            findings.addAll(Replicas.findings(db));
        }
        return findings;
    }
}
