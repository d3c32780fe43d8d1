package ingestgc.cli;

import ingestgc.cli.Output.Organization;
import ingestgc.db.Database;
import ingestgc.host.Access;
import ingestgc.host.Grants;
import ingestgc.host.Ids;
import ingestgc.host.Safety;
import ingestgc.reconcile.CounterKind;
import ingestgc.reconcile.Reconciliation;
import ingestgc.reconcile.Reconciliation.Drift;
import ingestgc.run.Failure;
import ingestgc.run.Lease;
import ingestgc.settings.Setting.Topic;
import ingestgc.time.Deadline;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Stream;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(name = "reconcile", description = "Compare Agentset's counters with their rows.")
final class ReconcileCommand extends DatabaseCommand {
    private static final int MOST_NOT_AT_REST = 20_000;

    @Option(names = "--fix", description = "Correct the counters that differ. Waits for a sweep in progress.")
    private boolean fix;

    @Option(
            names = "--counters",
            paramLabel = "LIST",
            split = ",",
            description = "Any of jobs (the default), documents and pages.")
    private Set<CounterKind> counters = EnumSet.of(CounterKind.JOBS);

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
        if (!counters.equals(Set.of(CounterKind.JOBS))) {
            Safety.refuse(
                    fix
                            ? grants.lacking(Access.READ_COUNTERS, Access.FIX_COUNTERS)
                            : grants.lacking(Access.READ_COUNTERS));
        }
        Reconciliation reconciliation =
                new Reconciliation(db, call.narrow(db, call.settings().scope()), grants.allow(Access.DOCUMENT_IDS));
        if (!fix) {
            return show(call, reconciliation::find, drift -> false);
        }
        call.prepareToWrite(db, true);
        UUID holder = UUID.randomUUID();
        Optional<Lease> lease = Optional.empty();
        while (lease.isEmpty() && !deadline.isOver()) {
            lease = Lease.acquire(db, holder, deadline);
        }
        if (lease.isEmpty()) {
            return Cli.fail(new Failure(Failure.FAILED, "another run kept the lease, so nothing was fixed"));
        }
        try (Lease held = lease.get()) {
            return show(
                    call,
                    counter -> reconciliation.findLasting(counter, deadline),
                    drift -> !deadline.isOver() && reconciliation.fix(drift, holder));
        }
    }

    /** Each drift is mended as it is written, so the counts follow the list. */
    private int show(Invocation call, Function<CounterKind, Stream<Drift>> find, Predicate<Drift> mend) {
        record Reconciled(Json.Streamed drifted, List<Drift> notAtRest, AtomicLong fixed) {}
        List<Drift> notAtRest = new ArrayList<>();
        AtomicLong listed = new AtomicLong();
        AtomicLong fixable = new AtomicLong();
        AtomicLong fixed = new AtomicLong();
        List<Failure> failures = new ArrayList<>();
        Consumer<Consumer<Stream<Drift>>> walk = writer -> {
            try {
                writer.accept(counters.stream().sorted().flatMap(find).peek(drift -> {
                    listed.incrementAndGet();
                    if (drift.obstacle() == null) {
                        fixable.incrementAndGet();
                        fixed.addAndGet(mend.test(drift) ? 1 : 0);
                    } else if (!drift.atRest() && notAtRest.size() < MOST_NOT_AT_REST) {
                        notAtRest.add(drift);
                    }
                }));
            } catch (RuntimeException e) {
                failures.add(Failure.of(e));
            }
        };
        call.show(
                new Reconciled(
                        item -> walk.accept(all -> all.filter(Drift::atRest).forEachOrdered(item)), notAtRest, fixed),
                out -> {
                    walk.accept(all -> out.table(
                            List.of("KIND", "ID", "STORED", "ACTUAL", "COUNTER", "LEFT ALONE BECAUSE"),
                            all,
                            ReconcileCommand::row));
                    out.line(
                            listed.get() + failures.size() == 0
                                    ? "Every counter equals its rows."
                                    : "Counters that differ: " + listed + "."
                                            + (fix
                                                    ? " Fixed: " + fixed + "."
                                                    : fixable.get() > 0 ? " --fix corrects " + fixable + "." : "")
                                            + (listed.get() > fixable.get()
                                                    ? " Left alone: " + (listed.get() - fixable.get()) + "."
                                                    : ""));
                });
        if (fix && fixed.get() < fixable.get()) {
            failures.add(new Failure(Failure.FAILED, "not all were fixed"));
        }
        return failures.stream().findFirst().map(Cli::fail).orElse(0);
    }

    private static List<?> row(Drift drift) {
        Object id = drift.kind() == Ids.ORGANIZATION ? new Organization(drift.id()) : drift.id();
        return List.of(
                drift.kind(),
                id,
                drift.stored(),
                drift.actual(),
                drift.counter(),
                drift.obstacle() == null ? "" : (drift.atRest() ? "" : "not at rest: ") + drift.obstacle());
    }
}
