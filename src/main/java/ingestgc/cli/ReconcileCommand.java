package ingestgc.cli;

import ingestgc.db.Database;
import ingestgc.db.Migrations;
import ingestgc.host.Safety;
import ingestgc.rule.Selection;
import ingestgc.run.Failure;
import ingestgc.run.Lease;
import ingestgc.settings.Setting.Topic;
import ingestgc.sweep.Reconciliation;
import ingestgc.sweep.Reconciliation.Drift;
import ingestgc.time.Deadline;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(name = "reconcile", description = "Compare totalIngestJobs with the rows.")
final class ReconcileCommand extends DatabaseCommand {
    @Option(names = "--fix", description = "Correct the counters that differ. Waits for a sweep in progress.")
    private boolean fix;

    ReconcileCommand() {
        super(Topic.SELECTION);
    }

    @Override
    boolean writes() {
        return fix;
    }

    @Override
    int run(Invocation call) {
        Deadline deadline = call.deadline();
        Database db = call.run().database(call.pool(), deadline);
        Selection selection = call.run().sweep().selection().resolve(db);
        if (!fix) {
            show(call, Reconciliation.find(db, selection), 0);
            return 0;
        }
        Safety.require(db, true);
        Migrations.apply(db);
        UUID holder = UUID.randomUUID();
        Optional<Lease> lease = Optional.empty();
        while (lease.isEmpty() && !deadline.isOver()) {
            lease = Lease.acquire(db, holder, deadline);
        }
        if (lease.isEmpty()) {
            return Cli.fail(new Failure(Failure.FAILED, "another run kept the lease, so nothing was fixed"));
        }
        try (Lease held = lease.get()) {
            return fixAll(call, db, Reconciliation.find(db, selection), holder, deadline);
        }
    }

    private int fixAll(Invocation call, Database db, List<Drift> drifted, UUID holder, Deadline deadline) {
        int fixed = 0;
        try {
            while (fixed < drifted.size() && !deadline.isOver()) {
                Reconciliation.fix(db, drifted.get(fixed), holder);
                fixed++;
            }
        } finally {
            show(call, drifted, fixed);
        }
        return fixed == drifted.size() ? 0 : Cli.fail(new Failure(Failure.FAILED, "stopped before all were fixed"));
    }

    private void show(Invocation call, List<Drift> drifted, int fixed) {
        record Reconciled(List<Drift> drifted, int fixed) {}
        call.show(new Reconciled(drifted, fixed), out -> {
            out.table(
                    List.of("KIND", "ID", "STORED", "ACTUAL"),
                    drifted,
                    drift -> List.of(drift.kind(), drift.id(), drift.stored(), drift.actual()));
            out.line(
                    drifted.isEmpty()
                            ? "Every counter equals its rows."
                            : "Counters that differ: " + drifted.size()
                                    + (fix ? ". Fixed: " + fixed + "." : ". --fix corrects them."));
        });
    }
}
