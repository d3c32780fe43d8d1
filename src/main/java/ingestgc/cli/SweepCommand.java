package ingestgc.cli;

import com.fasterxml.jackson.annotation.JsonUnwrapped;
import ingestgc.run.Failure;
import ingestgc.run.Report;
import ingestgc.run.Report.Webhooks;
import ingestgc.run.Run;
import ingestgc.run.Run.DryRun;
import ingestgc.settings.BadUsage;
import ingestgc.settings.Setting;
import ingestgc.settings.Setting.Topic;
import ingestgc.sweep.Progress;
import ingestgc.webhook.Dispatcher;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicReference;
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
            return log(call.json() ? previewAsJson(call.out(), run) : previewAsTable(call.out(), run));
        }
        Progress progress = new Progress();
        try (Dispatcher dispatcher = new Dispatcher(call.run().webhooks())) {
            Report report;
            try (ProgressBar bar = new ProgressBar(
                    progress, call.settings().get(Setting.LOG_FORMAT).equals("text"))) {
                report = run.sweep(Optional.of(dispatcher), progress);
            }
            int code = show(call, report);
            call.publish(dispatcher.sent(), report.recoveries().exhausted() == 0, metrics -> metrics.add(report));
            return code;
        }
    }

    /** Logs and prints the report of a real run, and returns its exit code. */
    static int show(Invocation call, Report report) {
        int code = log(report);
        call.show(report, out -> {
            if (code <= Failure.FAILED) {
                Webhooks sent = report.webhooks();
                out.line("Sweep: " + report.summary());
                out.line("Webhooks: %s queued, %s delivered, %s pending, %s parked"
                        .formatted(
                                sent.queued(),
                                sent.delivered(),
                                sent.backlog().pending(),
                                sent.backlog().parked()));
                report.jobs()
                        .negatives()
                        .forEach(counter -> out.line("Negative counter: %s %s is at %s"
                                .formatted(counter.kind().label(), counter.id(), counter.value())));
            }
        });
        call.out().writer.flush();
        return code;
    }

    private static int log(Report report) {
        report.error().ifPresent(Cli::fail);
        if (!report.dryRun() && report.exitCode() <= Failure.FAILED) {
            LoggerFactory.getLogger(SweepCommand.class).info("run {} {}", report.runId(), report.summary());
        }
        return report.exitCode();
    }

    private Report previewAsTable(Output out, Run run) {
        DryRun preview = run.preview(job -> {
            if (list) {
                out.line(job.id() + "  " + job.namespace() + "  " + job.status());
            }
        });
        Report report = preview.report();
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
        if (report.error().isEmpty()) {
            out.line("Dry run: " + report.summary() + ". Nothing was changed.");
        }
        return report;
    }

    /** The jobs are written while the run goes on, so its report follows them. */
    private Report previewAsJson(Output out, Run run) {
        record Listed(Json.Streamed jobs, @JsonUnwrapped AtomicReference<DryRun> rest) {}
        AtomicReference<DryRun> preview = new AtomicReference<>();
        if (list) {
            Json.print(out.writer, new Listed(item -> preview.set(run.preview(item::accept)), preview));
        } else {
            preview.set(run.preview(job -> {}));
            Json.print(out.writer, preview);
        }
        return Objects.requireNonNull(preview.get()).report();
    }
}
