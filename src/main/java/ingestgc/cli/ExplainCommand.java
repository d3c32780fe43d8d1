package ingestgc.cli;

import ingestgc.db.Database;
import ingestgc.inspect.Census;
import ingestgc.inspect.Verdict;
import ingestgc.inspect.Verdict.Present;
import ingestgc.inspect.Verdict.Unknown;
import ingestgc.rule.Rules;
import ingestgc.run.Preflight;
import ingestgc.settings.Setting.Topic;
import ingestgc.sweep.MissingDocuments;
import ingestgc.time.Durations;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;

@Command(
        name = "explain",
        description = "Say why a job is kept or when it went, or count the jobs that have no documents.")
final class ExplainCommand extends DatabaseCommand {
    @Parameters(paramLabel = "JOB", arity = "0..1", description = "The job's id, with or without job_.")
    private @Nullable String job;

    ExplainCommand() {
        super(Topic.LISTS, Topic.SELECTION);
    }

    @Override
    boolean writes() {
        return false;
    }

    @Override
    int run(Invocation call) {
        Database db = call.database();
        call.out().limitedTo(call.settings().scope().describe());
        Rules rules = Preflight.check(db, call.run(), false).rules();
        MissingDocuments missing =
                new MissingDocuments(db, rules, call.run().sweep().maxMissingDocuments());
        if (job == null) {
            Census census = Census.take(db, rules, missing, call.deadline());
            call.show(census, out -> show(out, census, rules));
            return 0;
        }
        Verdict verdict = Verdict.on(job.strip(), db, rules, missing);
        if (verdict instanceof Unknown) {
            // The answer may be in a schema that is not of this version.
            rules.schema().requireCurrentIfPresent();
        }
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

    private static void show(Output out, Census census, Rules rules) {
        out.line("Jobs without documents: " + census.empty()
                + (census.complete() ? "" : ", before max-duration ended the count"));
        out.line("Collectable: " + census.collectable()
                + census.oldestCollectableUpdatedAt()
                        .map(at -> ", the oldest last updated " + Durations.format(Duration.between(at, rules.now()))
                                + " ago")
                        .orElse(""));
        out.line(census.kept().isEmpty() ? "None is kept." : "");
        out.table(
                List.of("KEPT FOR", "JOBS", "BECAUSE"),
                census.kept().entrySet().stream(),
                kept -> List.of(kept.getKey(), kept.getValue(), wording(rules, kept.getKey())));
    }

    private static void show(Output out, Present job, Rules rules) {
        out.line(
                "Job %s (%s, namespace %s) is %s.".formatted(job.id(), job.status(), job.namespaceId(), job.verdict()));
        job.reasons().forEach(reason -> out.line("  " + reason + ": " + wording(rules, reason)));
        job.graceEndsAt()
                .ifPresent(end -> out.line("Its grace " + (end.isAfter(rules.now()) ? "ends" : "ended") + " at "
                        + Output.time(end) + "."));
        job.rejected()
                .ifPresent(last ->
                        out.line("The server would not delete it at " + Output.time(last.at()) + ": " + last.error()));
    }

    private static void show(Output out, Verdict.Collected job) {
        out.line("Job %s (namespace %s) was collected at %s by run %s."
                .formatted(job.id(), job.namespaceId(), Output.time(job.collectedAt()), job.runId()));
        out.line(
                job.restorableUntil() == null
                        ? "No copy of it is kept."
                        : "`ingest-gc restore " + job.id() + "` puts it back, until "
                                + Output.time(job.restorableUntil())
                                + (job.held() ? " and for as long as it is on hold." : "."));
        out.line(job.webhooks().isEmpty() ? "It has no webhooks." : "");
        out.table(
                List.of(
                        "DELIVERY",
                        "ENDPOINT",
                        "STATE",
                        "ATTEMPTS",
                        "REASON",
                        "EVENT",
                        "HTTP",
                        "LAST ATTEMPT",
                        "NEXT ATTEMPT",
                        "TASK RUN"),
                job.webhooks().stream(),
                one -> Arrays.asList(
                        one.id(),
                        one.endpoint(),
                        one.state(),
                        one.attempts(),
                        one.reason(),
                        one.eventId(),
                        one.httpStatus(),
                        one.lastAttemptAt(),
                        one.nextAttemptAt(),
                        one.taskRun()));
    }

    private static String wording(Rules rules, String reason) {
        return reason.equals(MissingDocuments.REASON) ? MissingDocuments.WORDING : rules.wording(reason);
    }
}
