package ingestgc.cli;

import ingestgc.db.CommitResolver;
import ingestgc.db.CommitResolver.Confirmed;
import ingestgc.db.Database;
import ingestgc.host.IdKind;
import ingestgc.lease.Lease;
import ingestgc.output.ResultTable;
import ingestgc.output.ResultTable.Organization;
import ingestgc.output.ResultWriter;
import ingestgc.output.ResultWriter.Rows;
import ingestgc.reconcile.CounterKind;
import ingestgc.reconcile.Reconciliation;
import ingestgc.reconcile.Reconciliation.Drift;
import ingestgc.run.CommandFailedException;
import ingestgc.safety.Grants;
import ingestgc.safety.Permission;
import ingestgc.safety.SafetyChecks;
import ingestgc.time.Deadline;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Stream;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/**
 * The {@code reconcile} command, which compares Agentset's counters with the rows that they count, and optionally
 * corrects the counters.
 */
@Command(
        name = "reconcile",
        description = {
            "Compare Agentset's counters with the rows that they count.",
            "Each namespace and organization has counters of its jobs, documents and pages. This"
                    + " command lists the counters that differ, and changes nothing unless --fix is given."
        },
        footer = {"  ingest-gc reconcile", "  ingest-gc reconcile --fix --counters documents --organization org_abc123"
        })
final class ReconcileCommand extends DatabaseCommand {
    private static final int MAX_NOT_AT_REST = 20_000;

    private static ResultTable<Drift> table(String name) {
        return ResultTable.<Drift>named(name)
                .column("KIND", Drift::kind)
                .column(
                        "ID",
                        drift -> drift.kind() == IdKind.ORGANIZATION ? Organization.subject(drift.id()) : drift.id())
                .column("STORED", Drift::stored)
                .column("ACTUAL", Drift::actual)
                .column("COUNTER", Drift::counter)
                .column(
                        "LEFT ALONE BECAUSE",
                        drift -> drift.atRest() ? drift.obstacle() : "not at rest: " + drift.obstacle())
                .minor("KIND")
                .prose("LEFT ALONE BECAUSE");
    }

    @Option(
            names = "--fix",
            description = "Correct the counters that differ. If a sweep is in progress, wait for it to finish first.")
    private boolean fix;

    @Option(
            names = "--counters",
            paramLabel = "LIST",
            split = ",",
            description = "The counters to compare with the rows that they count. Give one or more of"
                    + " `jobs`, `documents` and `pages`, separated by commas. Default: jobs")
    private Set<CounterKind> counters = EnumSet.of(CounterKind.JOBS);

    ReconcileCommand() {
        super(Set.of(Limit.LISTS, Limit.DURATION));
    }

    @Override
    boolean writes() {
        return fix;
    }

    @Override
    int run(Invocation call) {
        Deadline deadline = call.deadline();
        Database db = call.db();
        Grants grants = SafetyChecks.require(db, fix);
        SafetyChecks.refuse(grants.lacking(counters.stream()
                .flatMap(counter -> counter.requiredPermissions(fix).stream())
                .toArray(Permission[]::new)));
        Reconciliation reconciliation =
                new Reconciliation(db, call.resolveScope(), grants.allow(Permission.DOCUMENT_IDS));
        if (!fix) {
            return compare(call, reconciliation::find, drift -> false, Optional::empty);
        }
        call.prepareToWrite(true);
        CommitResolver commits = new CommitResolver(db, UUID.randomUUID());
        try (Lease acquired = Lease.await(db, commits.run(), deadline)
                .orElseThrow(() -> new CommandFailedException(
                        "another run was still in progress, so nothing was fixed; try again when it has finished"))) {
            return compare(
                    call,
                    counter -> reconciliation.findLasting(counter, deadline),
                    drift -> !deadline.isOver() && reconciliation.fix(drift, commits),
                    commits::confirm);
        }
    }

    private int compare(
            Invocation call,
            Function<CounterKind, Stream<Drift>> find,
            Predicate<Drift> fixOne,
            Supplier<Optional<Confirmed>> confirm) {
        ResultWriter out = call.out();
        List<Drift> notAtRest = new ArrayList<>();
        long differing = 0;
        long fixable = 0;
        long fixed = 0;
        boolean freedPages = false;
        boolean finished = false;
        String doubt = "";
        try (Rows<Drift> drifted = out.open(table("drifted"))) {
            for (CounterKind counter : EnumSet.copyOf(counters)) {
                for (Iterator<Drift> found = find.apply(counter).iterator(); found.hasNext(); differing++) {
                    Drift drift = found.next();
                    if (drift.obstacle() == null) {
                        fixable++;
                        boolean done = fixOne.test(drift);
                        fixed += done ? 1 : 0;
                        freedPages |= done && drift.what() == CounterKind.PAGES && drift.kind() == IdKind.ORGANIZATION;
                    }
                    if (drift.atRest()) {
                        drifted.accept(drift);
                    } else if (notAtRest.size() < MAX_NOT_AT_REST) {
                        notAtRest.add(drift);
                    }
                }
            }
            finished = true;
        } finally {
            Optional<Confirmed> confirmed = confirm.get();
            if (confirmed.isPresent() && confirmed.get().changes() < fixed) {
                doubt = ": " + (fixed - confirmed.get().changes()) + " fixes were committed, but "
                        + confirmed.get().doubt();
                fixed = confirmed.get().changes();
            }
            out.rows(table("notAtRest"), notAtRest.stream());
            String remedy = fix ? " Fixed: " + fixed + "." : fixable > 0 ? " --fix corrects " + fixable + "." : "";
            String rest = differing > fixable ? " Left alone: " + (differing - fixable) + "." : "";
            out.summary(
                    Map.of("fixed", fixed),
                    differing == 0 && finished
                            ? "Every counter matches the rows that it counts."
                            : "Counters that differ: " + differing + "." + remedy + rest);
        }
        if (freedPages) {
            out.line("The page quota has not changed yet: Agentset frees the excess pages at each"
                    + " organization's next billing reset.");
        }
        if (fix && fixed < fixable) {
            throw new CommandFailedException("not all counters were fixed" + doubt);
        }
        return 0;
    }
}
