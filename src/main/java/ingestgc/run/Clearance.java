package ingestgc.run;

import ingestgc.db.Database;
import ingestgc.db.Home;
import ingestgc.db.Migrations;
import ingestgc.host.Access;
import ingestgc.host.Finding;
import ingestgc.host.Grants;
import ingestgc.host.Replicas;
import ingestgc.host.Safety;
import ingestgc.rule.Rules;
import ingestgc.sweep.Keeping;
import ingestgc.sweep.SweepSettings;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.BiConsumer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** What a run may do on this database, with this role, once nothing has refused it. */
record Clearance(Rules rules, SweepSettings sweep, Keeping keeping) {
    static final String NO_UNDO =
            "this role may not read whole jobs, so no copies are kept and nothing can be restored";
    static final String UNGUARDED =
            "this role may not count documents, so a large run cannot notice that they are missing";

    private static final Logger LOG = LoggerFactory.getLogger(Clearance.class);

    /** Every refusal but that of a copy comes before the first write. Without {@code writing} there is none. */
    static Clearance obtain(Database db, RunSettings settings, boolean writing) {
        Grants grants = Safety.require(db, writing);
        SweepSettings sweep = settings.sweep();
        Safety.refuse(writing ? askedFor(db, grants, sweep) : List.of());
        boolean ourSchema = writing || Migrations.isReadable(db);
        Rules rules = Rules.resolve(sweep.selection(), db, ourSchema);
        if (writing) {
            Migrations.ensure(db);
            if (settings.webhooks().enabled()) {
                Home.require(db);
            }
            rules.selection().scope().remember(db);
        } else if (!ourSchema && Migrations.mayRead(db).equals(Optional.of(false))) {
            LOG.warn("this role may not read the schema ingest_gc, so it does not see holds");
        }
        sweep.selection().grace().warning().ifPresent(LOG::warn);
        boolean undo = grants.allow(Access.UNDO);
        boolean guarded = grants.allow(Access.COUNT_DOCUMENTS);
        if (writing && !undo && !sweep.undoWindow().value().isZero()) {
            LOG.warn("{}: see `ingest-gc doctor`", NO_UNDO);
        }
        if (!guarded && sweep.maxMissingDocuments().value() < 100) {
            LOG.warn("{}: see `ingest-gc doctor`", UNGUARDED);
        }
        return new Clearance(
                rules,
                guarded ? sweep : sweep.unguarded(),
                new Keeping(
                        settings.history(),
                        undo ? sweep.undoWindow().value() : Duration.ZERO,
                        grants.allow(Access.EXTERNAL_IDS),
                        settings.webhooks().enabled()));
    }

    /** An optional grant that is lacking refuses a run only where a setting asked for what it allows. */
    static List<Finding> askedFor(Database db, Grants grants, SweepSettings sweep) {
        List<Finding> findings = new ArrayList<>(sweep.maxReplicaLag().isPresent() ? Replicas.findings(db) : List.of());
        BiConsumer<String, Access> needs = (setting, access) -> grants.lacking(access)
                .forEach(finding -> findings.add(
                        new Finding("grants", setting + " is set, but " + finding.problem(), finding.fix())));
        if (sweep.undoWindow().given() && !sweep.undoWindow().value().isZero()) {
            needs.accept("undo-window", Access.UNDO);
        }
        if (sweep.maxMissingDocuments().given() && sweep.maxMissingDocuments().value() < 100) {
            needs.accept("max-missing-documents", Access.COUNT_DOCUMENTS);
        }
        return findings;
    }
}
