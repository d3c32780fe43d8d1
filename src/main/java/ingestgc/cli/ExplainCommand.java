package ingestgc.cli;

import ingestgc.db.Database;
import ingestgc.rule.Eligibility;
import ingestgc.settings.Setting.Topic;
import ingestgc.sweep.Verdict;
import ingestgc.sweep.Verdict.Collected;
import ingestgc.sweep.Verdict.Present;
import ingestgc.sweep.Verdict.Unknown;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;

@Command(name = "explain", description = "Say why a job is kept, that it is collectable, or when it was collected.")
final class ExplainCommand extends DatabaseCommand {
    private static final Map<String, String> REASONS = Map.of(
            "status", "it is not COMPLETED, FAILED or CANCELLED",
            "documents", "it has documents",
            "grace", "it was updated too recently",
            "namespace", "its namespace is not ACTIVE",
            "organization", "its organization is not ACTIVE",
            "excluded", "the namespace and organization settings leave it out");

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
        Verdict verdict = Verdict.on(
                job.strip(), db, Eligibility.resolve(call.run().sweep().selection(), db));
        if (verdict instanceof Present present) {
            show(call, present);
        } else if (verdict instanceof Collected collected) {
            show(call, collected);
        } else if (call.json()) {
            call.print(Json.object("verdict", "unknown", "reasons", Stream.of()));
        } else if (verdict instanceof Unknown unknown) {
            call.out()
                    .line("Job " + job + " is unknown: there is no such job, and "
                            + (unknown.historyRead()
                                    ? "no run in the history collected it."
                                    : "no history that this role can read."));
        }
        return 0;
    }

    private static void show(Invocation call, Present job) {
        String verdict = job.reasons().isEmpty() ? "collectable" : "kept";
        if (call.json()) {
            call.print(Json.object(
                    "verdict", verdict,
                    "reasons", job.reasons().stream(),
                    "id", job.id(),
                    "status", job.status(),
                    "namespaceId", job.namespace(),
                    "graceEndsAt", job.graceEnds().map(Object::toString)));
            return;
        }
        call.out().line("Job %s (%s, namespace %s) is %s.".formatted(job.id(), job.status(), job.namespace(), verdict));
        job.reasons().forEach(reason -> call.out().line("  " + reason + ": " + REASONS.get(reason)));
        job.graceEnds()
                .ifPresent(end -> call.out()
                        .line("Its grace " + (job.reasons().contains("grace") ? "ends" : "ended") + " at "
                                + Output.time(end) + "."));
    }

    private static void show(Invocation call, Collected job) {
        if (call.json()) {
            call.print(Json.object(
                    "verdict", "collected",
                    "reasons", Stream.of(),
                    "id", job.id(),
                    "namespaceId", job.namespace(),
                    "collectedAt", job.at(),
                    "runId", job.run(),
                    "webhooks",
                            job.webhooks().stream()
                                    .map(fate -> Json.object(
                                            "id", Long.toString(fate.id()),
                                            "endpoint", fate.endpoint(),
                                            "state", fate.state(),
                                            "attempts", fate.attempts(),
                                            "reason", fate.reason()))));
            return;
        }
        call.out()
                .line("Job %s (namespace %s) was collected at %s by run %s."
                        .formatted(job.id(), job.namespace(), Output.time(job.at()), job.run()));
        call.out().line(job.webhooks().isEmpty() ? "No endpoint was subscribed, so it had no webhooks." : "");
        call.out()
                .table(
                        List.of("DELIVERY", "ENDPOINT", "STATE", "ATTEMPTS", "REASON"),
                        job.webhooks(),
                        fate -> List.of(fate.id(), fate.endpoint(), fate.state(), fate.attempts(), fate.reason()));
    }
}
