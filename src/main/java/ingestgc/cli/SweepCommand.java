package ingestgc.cli;

import static java.util.stream.Collectors.toMap;

import com.fasterxml.jackson.annotation.JsonUnwrapped;
import ingestgc.cli.Output.Organization;
import ingestgc.run.Failure;
import ingestgc.run.Metrics;
import ingestgc.run.Report;
import ingestgc.run.Report.Webhooks;
import ingestgc.run.Run;
import ingestgc.run.Run.DryRun;
import ingestgc.settings.BadUsage;
import ingestgc.settings.DatabaseUrl;
import ingestgc.settings.Setting;
import ingestgc.settings.Setting.Topic;
import ingestgc.settings.Settings;
import ingestgc.sweep.Progress;
import ingestgc.webhook.DeliveryCounts;
import ingestgc.webhook.Dispatcher;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Function;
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
        super(Topic.LISTS, Topic.SELECTION, Topic.COLLECTION, Topic.WEBHOOKS, Topic.ONE_SHOT);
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

    /** A schedule that its settings broke must not go on looking healthy, if it can still tell where to say so. */
    @Override
    void refused(BadUsage why, Map<String, String> flags, Map<String, String> environment) {
        List<Setting<?>> where =
                dryRun || Settings.isManual(flags) ? List.of() : List.of(Setting.METRICS_FILE, Setting.PUSHGATEWAY);
        Metrics metrics = new Metrics();
        metrics.add(Report.of(new Failure(Failure.USAGE, String.valueOf(why.getMessage()))));
        try {
            new Settings(only(flags, where, Setting::name), only(environment, where, Setting::variable), null)
                    .publisher(DatabaseUrl.parse(environment))
                    .publish(metrics, DeliveryCounts.NOTHING);
        } catch (BadUsage alsoBad) {
            // The first is the one to report.
        }
    }

    private static Map<String, String> only(
            Map<String, String> all, List<Setting<?>> settings, Function<Setting<?>, String> key) {
        return settings.stream().map(key).filter(all::containsKey).collect(toMap(name -> name, all::get));
    }

    @Override
    int run(Invocation call) {
        call.out().limitedTo(call.settings().scope().describe());
        Run run = new Run(Logging.nextRun(), call.pool(), call.run(), call.cancellation());
        if (dryRun) {
            return log(call.json() ? previewAsJson(call.out(), run) : previewAsTable(call, run));
        }
        Progress progress = new Progress();
        try (Dispatcher dispatcher = new Dispatcher(call.run().webhooks())) {
            Report report;
            try (ProgressBar bar = new ProgressBar(
                    progress, call.settings().get(Setting.LOG_FORMAT).equals("text"))) {
                report = run.sweep(Optional.of(dispatcher), progress);
            }
            int code = show(call, report);
            call.publish(dispatcher, report.recoveries().exhausted() == 0, metrics -> metrics.add(report));
            return code;
        }
    }

    /** Logs and prints the report of a real run, and returns its exit code. */
    static int show(Invocation call, Report report) {
        int code = log(report);
        call.show(report, out -> {
            Webhooks sent = report.webhooks();
            showSkipped(out, report);
            if (code <= Failure.FAILED || report.jobs().eligible() + sent.delivered() > 0) {
                out.line("Sweep: " + report.summary()
                        + (report.undo() || report.jobs().deleted() == 0 ? "" : ". No copies were kept."));
                out.line("Webhooks: " + sent.queued() + " queued, " + sent.delivered() + " delivered" + sent.waiting());
                report.jobs()
                        .negatives()
                        .forEach(counter -> out.line("Negative counter: %s %s is at %s"
                                .formatted(counter.kind().label(), counter.id(), counter.value())));
            }
        });
        call.out().writer.flush();
        return code;
    }

    private static void showSkipped(Output out, Report report) {
        out.table(
                List.of("SKIPPED NAMESPACE", "ORGANIZATION", "JOBS", "DOCUMENTS COUNTED", "MISSING", "AT REST"),
                report.missingDocuments().stream(),
                one -> List.of(
                        one.namespace(),
                        new Organization(one.organization()),
                        one.jobs(),
                        one.counted(),
                        one.missing(),
                        one.atRest() ? "yes" : "no"));
    }

    private static int log(Report report) {
        report.error().ifPresent(Cli::fail);
        if (!report.dryRun() && report.exitCode() <= Failure.FAILED) {
            LoggerFactory.getLogger(SweepCommand.class).info("run {} {}", report.runId(), report.summary());
        }
        return report.exitCode();
    }

    private Report previewAsTable(Invocation call, Run run) {
        Output out = call.out();
        DryRun preview = run.preview(job -> {
            if (list) {
                out.line(job.id() + "  " + job.namespace() + "  " + job.status());
            }
        });
        Report report = preview.report();
        if (list && report.jobs().eligible() > 0) {
            out.line("");
        }
        call.show(preview, named -> {
            named.table(
                    List.of("NAMESPACE", "ORGANIZATION", "COMPLETED", "FAILED", "CANCELLED", "WEBHOOKS"),
                    preview.namespaces().stream(),
                    loss -> List.of(
                            loss.id(),
                            new Organization(loss.organization()),
                            loss.completed(),
                            loss.failed(),
                            loss.cancelled(),
                            loss.webhooks()));
            showSkipped(named, report);
            if (report.error().isEmpty() || !report.missingDocuments().isEmpty()) {
                named.line("Dry run: " + report.summary() + ". Nothing was changed.");
            }
        });
        return report;
    }

    /** The jobs are written while the run goes on, so its report follows them. */
    private Report previewAsJson(Output out, Run run) {
        record Listed(Json.Streamed jobs, @JsonUnwrapped AtomicReference<DryRun> rest) {}
        AtomicReference<DryRun> preview = new AtomicReference<>();
        if (list) {
            Json.print(out.writer, new Listed(item -> preview.set(run.preview(item::accept)), preview), out.limit());
        } else {
            preview.set(run.preview(job -> {}));
            Json.print(out.writer, Objects.requireNonNull(preview.get()), out.limit());
        }
        return Objects.requireNonNull(preview.get()).report();
    }
}
