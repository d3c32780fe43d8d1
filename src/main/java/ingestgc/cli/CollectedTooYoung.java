package ingestgc.cli;

import ingestgc.db.Database;
import ingestgc.history.History;
import ingestgc.hold.Holds.Hold;
import ingestgc.host.IdKind;
import ingestgc.output.ResultTable;
import ingestgc.output.ResultWriter.Rows;
import ingestgc.rule.Scope;
import ingestgc.time.Durations;
import java.time.Duration;
import java.util.List;
import java.util.Optional;

/**
 * A count of the jobs that were deleted before a {@code hold --min-age} command could protect them. That command
 * prevents jobs from being deleted until they reach a minimum age, but does not stop undo copies from expiring. An
 * operator who wants these jobs back must therefore restore them before their undo copies expire.
 *
 * @param jobs the number of deleted jobs that are younger than the minimum age and have not been restored
 * @param restorable the number of those jobs that still have an undo copy
 * @param command the {@code restore} command line that restores the jobs
 */
record CollectedTooYoung(long jobs, long restorable, String command) {
    private static final ResultTable<CollectedTooYoung> LINES = ResultTable.ofLines(
            "alreadyCollected",
            some -> "Jobs younger than --min-age that were already collected: " + some.jobs
                    + ". This hold does not preserve their undo copies. To restore the " + some.restorable
                    + " that still have a copy, run:");

    /**
     * Prints the number of jobs that were deleted before the new holds in {@code placed} could protect them, and the
     * {@code restore} commands that restore those jobs. Only jobs younger than {@code age} are counted. Job ids,
     * namespace ids and organization ids get separate commands, because one command with all three would restore only
     * the jobs that match all three.
     */
    static void show(Invocation call, List<Hold> placed, Duration age) {
        try (Rows<CollectedTooYoung> rows = call.out().open(LINES)) {
            for (IdKind kind : IdKind.values()) {
                List<String> ids = placed.stream()
                        .filter(held -> held.kind().equals(kind.label()))
                        .map(Hold::id)
                        .toList();
                if (!ids.isEmpty()) {
                    CollectedTooYoung found = count(call.db(), kind, ids, age);
                    if (found.jobs > 0) {
                        rows.accept(found);
                        call.out().verbatim("  " + found.command);
                    }
                }
            }
        }
    }

    private static CollectedTooYoung count(Database db, IdKind kind, List<String> ids, Duration age) {
        History.StillDeleted stillDeleted = new History(
                        Optional.empty(), Optional.empty(), Optional.empty(), Optional.of(age), Scope.only(kind, ids))
                .countStillDeleted(db, kind == IdKind.JOB ? ids : List.of());
        return new CollectedTooYoung(
                stillDeleted.jobs(),
                stillDeleted.restorable(),
                "ingest-gc restore " + (kind == IdKind.JOB ? "" : "--" + kind.label() + " ") + String.join(",", ids)
                        + " --younger-than " + Durations.formatExactly(age));
    }
}
