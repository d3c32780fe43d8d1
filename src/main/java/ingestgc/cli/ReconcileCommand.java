package ingestgc.cli;

import ingestgc.cli.Output.Organization;
import ingestgc.db.Database;
import ingestgc.db.Migrations;
import ingestgc.host.Access;
import ingestgc.host.Grants;
import ingestgc.host.Ids;
import ingestgc.host.Safety;
import ingestgc.run.Failure;
import ingestgc.run.Lease;
import ingestgc.settings.Setting.Topic;
import ingestgc.sweep.Counter;
import ingestgc.sweep.Reconciliation;
import ingestgc.sweep.Reconciliation.Drift;
import ingestgc.time.Deadline;
import java.util.EnumSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(name = "reconcile", description = "Compare Agentset's counters with their rows.")
final class ReconcileCommand extends DatabaseCommand {
    @Option(names = "--fix", description = "Correct the counters that differ. Waits for a sweep in progress.")
    private boolean fix;

    @Option(
            names = "--counters",
            paramLabel = "LIST",
            split = ",",
            description = "Any of jobs (the default), documents and pages.")
    private Set<Counter> counters = EnumSet.of(Counter.JOBS);

    ReconcileCommand() {
        super(Topic.LISTS);
    }

    @Override
    boolean writes() {
        return fix;
    }

    @Override
    int run(Invocation call) {
        Deadline deadline = call.deadline();
        Database db = call.run().database(call.pool(), deadline);
        Grants grants = Safety.require(db, fix);
        if (!counters.equals(Set.of(Counter.JOBS))) {
            Safety.refuse(
                    fix
                            ? grants.lacking(Access.READ_COUNTERS, Access.FIX_COUNTERS)
                            : grants.lacking(Access.READ_COUNTERS));
        }
        Reconciliation reconciliation =
                new Reconciliation(db, call.run().sweep().selection().scope().resolve(db));
        if (!fix) {
            show(call, reconciliation.find(counters), 0);
            return 0;
        }
        Migrations.ensure(db);
        UUID holder = UUID.randomUUID();
        Optional<Lease> lease = Optional.empty();
        while (lease.isEmpty() && !deadline.isOver()) {
            lease = Lease.acquire(db, holder, deadline);
        }
        if (lease.isEmpty()) {
            return Cli.fail(new Failure(Failure.FAILED, "another run kept the lease, so nothing was fixed"));
        }
        try (Lease held = lease.get()) {
            return fixAll(call, reconciliation, holder, deadline);
        }
    }

    private int fixAll(Invocation call, Reconciliation reconciliation, UUID holder, Deadline deadline) {
        List<Drift> found = reconciliation.findLasting(counters, deadline);
        List<Drift> drifted = found.stream().filter(Drift::atRest).toList();
        int fixed = 0;
        try {
            for (int i = 0; i < drifted.size() && !deadline.isOver(); i++) {
                fixed += reconciliation.fix(drifted.get(i), holder) ? 1 : 0;
            }
        } finally {
            show(call, found, fixed);
        }
        return fixed == drifted.size() ? 0 : Cli.fail(new Failure(Failure.FAILED, "not all were fixed"));
    }

    private void show(Invocation call, List<Drift> found, int fixed) {
        record Reconciled(List<Drift> drifted, List<Drift> notAtRest, int fixed) {}
        Reconciled result = new Reconciled(
                found.stream().filter(Drift::atRest).toList(),
                found.stream().filter(drift -> !drift.atRest()).toList(),
                fixed);
        call.show(result, out -> {
            out.table(
                    List.of("KIND", "ID", "STORED", "ACTUAL", "COUNTER", ""),
                    found.stream(),
                    drift -> List.of(
                            drift.kind(),
                            drift.kind() == Ids.ORGANIZATION ? new Organization(drift.id()) : drift.id(),
                            drift.stored(),
                            drift.actual(),
                            drift.counter(),
                            drift.atRest() ? "" : "not at rest"));
            out.line(
                    found.isEmpty()
                            ? "Every counter equals its rows."
                            : "Counters that differ: " + result.drifted().size()
                                    + (fix ? ". Fixed: " + fixed + "." : ". --fix corrects them."));
            if (!result.notAtRest().isEmpty()) {
                out.line("Not at rest, so neither judged nor fixed: "
                        + result.notAtRest().size() + ".");
            }
        });
    }
}
