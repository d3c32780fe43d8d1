package ingestgc.cli;

import ingestgc.db.Database;
import ingestgc.rule.Rules;
import ingestgc.settings.Setting.Topic;
import ingestgc.sweep.Verdict;
import ingestgc.sweep.Verdict.Present;
import ingestgc.sweep.Verdict.Unknown;
import java.util.List;
import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;

@Command(name = "explain", description = "Say why a job is kept, that it is collectable, or when it was collected.")
final class ExplainCommand extends DatabaseCommand {
    @Parameters(paramLabel = "JOB", description = "The job's id, with or without job_.")
    private String job = "";

    ExplainCommand() {
        super(Topic.SELECTION);
    }

    @Override
    boolean writes() {
        return false;
    }

    @Override
    int run(Invocation call) {
        Database db = call.database();
        Rules rules = Rules.resolve(call.run().sweep().selection(), db);
        Verdict verdict = Verdict.on(job.strip(), db, rules);
        call.show(verdict, out -> {
            if (verdict instanceof Present present) {
                show(out, present, rules);
            } else if (verdict instanceof Verdict.Collected collected) {
                show(out, collected);
            } else if (verdict instanceof Unknown unknown) {
                out.line("Job " + job + " is unknown: there is no such job, and "
                        + (unknown.historyRead()
                                ? "no run in the history collected it."
                                : "no history that this role can read."));
            }
        });
        return 0;
    }

    private static void show(Output out, Present job, Rules rules) {
        out.line(
                "Job %s (%s, namespace %s) is %s.".formatted(job.id(), job.status(), job.namespaceId(), job.verdict()));
        rules.all().stream()
                .filter(rule -> job.reasons().contains(rule.reason()))
                .forEach(rule -> out.line("  " + rule.reason() + ": " + rule.wording()));
        if (job.graceEndsAt() != null) {
            out.line("Its grace " + (job.reasons().contains("grace") ? "ends" : "ended") + " at "
                    + Output.time(job.graceEndsAt()) + ".");
        }
    }

    private static void show(Output out, Verdict.Collected job) {
        out.line("Job %s (namespace %s) was collected at %s by run %s."
                .formatted(job.id(), job.namespaceId(), Output.time(job.collectedAt()), job.runId()));
        out.line(job.webhooks().isEmpty() ? "No endpoint was subscribed, so it had no webhooks." : "");
        out.table(
                List.of("DELIVERY", "ENDPOINT", "STATE", "ATTEMPTS", "REASON"),
                job.webhooks(),
                fate -> List.of(fate.id(), fate.endpoint(), fate.state(), fate.attempts(), fate.reason()));
    }
}
