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
 * A count of the jobs that {@code hold --min-age} came too late to protect. That command keeps jobs until they reach a
 * minimum age, but some younger jobs may already have been deleted.
 *
 * <p>An operator can restore such a job from its undo copy, which is a saved copy of the job's row. The undo copy still
 * expires as usual, so the operator has only a limited time.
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
     * Prints how many jobs a new {@code hold --min-age} would protect if they had not already been deleted. These are
     * the deleted jobs that are younger than {@code age}. Also prints the {@code restore} commands for those jobs.
     *
     * @param placed the holds that the operator has just placed. Each hold protects a job, a namespace or an
     *     organization.
     * @param age the value of {@code --min-age}. A job's age is the time since Agentset last updated the job.
     */
    static void show(Invocation call, List<Hold> placed, Duration age) {
        try (Rows<CollectedTooYoung> rows = call.out().open(LINES)) {
            // Print a separate command for each kind of id. A single command with job, namespace and organization ids
            // would restore only the jobs that match all three.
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
