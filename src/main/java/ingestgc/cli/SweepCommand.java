package ingestgc.cli;

import ingestgc.run.Failure;
import ingestgc.run.Report;
import ingestgc.run.Run;
import ingestgc.settings.BadUsage;
import ingestgc.settings.Setting;
import ingestgc.settings.Setting.Topic;
import ingestgc.sweep.Preview;
import ingestgc.webhook.Dispatcher;
import java.util.List;
import java.util.Map;
import org.slf4j.LoggerFactory;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(name = "sweep", description = "Collect once, deliver the webhooks, and exit.")
final class SweepCommand extends DatabaseCommand {
    @Option(names = "--dry-run", description = "Count what would be deleted and sent. Writes nothing.")
    private boolean dryRun;

    @Option(names = "--list", description = "With --dry-run, print every job.")
    private boolean list;

    SweepCommand() {
        super(Topic.SELECTION, Topic.COLLECTION, Topic.WEBHOOKS, Topic.ONE_SHOT);
    }

    @Override
    boolean writes() {
        return !dryRun;
    }

    @Override
    void validate() {
        if (list && !dryRun) {
            throw new BadUsage("--list needs --dry-run");
        }
    }

    @Override
    int run(Invocation call) {
        Run run = new Run(Logging.nextRun(), call.pool(), call.run(), call.cancellation());
        if (dryRun) {
            return log(call.json() ? previewAsJson(call, run) : previewAsTable(call.out(), run));
        }
        boolean forPeople = call.settings().get(Setting.LOG_FORMAT).equals("text");
        try (ProgressBar bar = new ProgressBar(run.tally(), forPeople)) {
            run.collect();
        }
        try (Dispatcher dispatcher = new Dispatcher(call.run().webhooks())) {
            Report report = run.deliver(dispatcher).finish();
            int code = show(call, report);
            call.publish(dispatcher.sent(), report.recoveries().exhausted() == 0, metrics -> metrics.add(report));
            return code;
        }
    }

    /** Logs and prints the report of a real run, and returns its exit code. */
    static int show(Invocation call, Report report) {
        int code = log(report);
        if (call.json()) {
            Map<String, Object> object = Json.of(report);
            object.put(
                    "recoveries",
                    Json.object(
                            "succeeded", report.recoveries().succeeded(),
                            "failed", report.recoveries().failed(),
                            "exhausted", report.recoveries().exhausted()));
            object.put(
                    "negativeCounters",
                    report.negatives().stream()
                            .map(counter ->
                                    Json.object("kind", counter.kind(), "id", counter.id(), "value", counter.value())));
            call.print(object);
        } else if (code <= Failure.FAILED) {
            call.out().line("Sweep: " + report.summary());
            call.out()
                    .line("Webhooks: %s queued, %s delivered, %s pending, %s parked"
                            .formatted(
                                    report.jobs().queued(),
                                    report.delivered(),
                                    report.backlog().pending(),
                                    report.backlog().parked()));
            report.negatives()
                    .forEach(counter -> call.out()
                            .line("Negative counter: %s %s is at %s"
                                    .formatted(counter.kind(), counter.id(), counter.value())));
        }
        call.out().writer.flush();
        return code;
    }

    private static int log(Report report) {
        report.failure().ifPresent(Cli::fail);
        if (!report.dryRun() && report.exitCode() <= Failure.FAILED) {
            LoggerFactory.getLogger(SweepCommand.class).info("run {} {}", report.id(), report.summary());
        }
        return report.exitCode();
    }

    private Report previewAsTable(Output out, Run run) {
        Preview preview = new Preview(run.database(), group -> {
            if (list) {
                group.jobs().forEach(job -> out.line(job + "  " + group.namespace() + "  " + group.status()));
            }
        });
        Report report = run.preview(preview);
        if (list && report.jobs().eligible() > 0) {
            out.line("");
        }
        out.table(
                List.of("NAMESPACE", "ORGANIZATION", "COMPLETED", "FAILED", "CANCELLED", "WEBHOOKS"),
                preview.namespaces(),
                namespace -> List.of(
                        namespace.id(),
                        namespace.organization(),
                        namespace.statuses().getOrDefault("COMPLETED", 0L),
                        namespace.statuses().getOrDefault("FAILED", 0L),
                        namespace.statuses().getOrDefault("CANCELLED", 0L),
                        namespace.webhooks()));
        if (report.failure().isEmpty()) {
            out.line("Dry run: " + report.summary() + ". Nothing was changed.");
        }
        return report;
    }

    private Report previewAsJson(Invocation call, Run run) {
        try (Json json = new Json(call.out().writer)) {
            if (list) {
                json.list("jobs");
            }
            Preview preview = new Preview(run.database(), group -> {
                if (list) {
                    group.jobs()
                            .forEach(job -> json.value(
                                    Json.object("id", job, "namespace", group.namespace(), "status", group.status())));
                }
            });
            Report report = run.preview(preview);
            json.fields(Json.of(report));
            json.fields(Json.object("namespaces", preview.namespaces().stream().map(SweepCommand::object)));
            return report;
        }
    }

    private static Map<String, Object> object(Preview.Namespace namespace) {
        return Json.object(
                "id", namespace.id(),
                "organization", namespace.organization(),
                "eligible", namespace.jobs(),
                "statuses", namespace.statuses(),
                "webhooks", namespace.webhooks());
    }
}
