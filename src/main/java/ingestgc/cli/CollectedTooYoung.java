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
 * The jobs that a new hold with a minimum age came too late for. Such a hold preserves no copies, so they must be
 * restored before theirs expire.
 *
 * @param restorable how many of them still have a copy
 * @param command puts those back
 */
record CollectedTooYoung(long jobs, long restorable, String command) {
    private static final ResultTable<CollectedTooYoung> LINES = ResultTable.ofLines(
            "alreadyCollected",
            some -> "Younger jobs that were already collected: " + some.jobs
                    + ". This hold does not keep their copies, so" + " restore the " + some.restorable
                    + " that still have one:");

    /** There is one command for each kind of id, since lists of different kinds would narrow each other. */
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
