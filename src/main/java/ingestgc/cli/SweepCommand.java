package ingestgc.cli;

import static java.util.stream.Collectors.toMap;

import ingestgc.input.BadUsage;
import ingestgc.output.ResultWriter;
import ingestgc.output.ResultWriter.Rows;
import ingestgc.output.Table;
import ingestgc.output.Table.Organization;
import ingestgc.run.Failure;
import ingestgc.run.Metrics;
import ingestgc.run.Report;
import ingestgc.run.Report.Webhooks;
import ingestgc.run.Run;
import ingestgc.run.Run.DryRun;
import ingestgc.settings.DatabaseUrl;
import ingestgc.settings.Setting;
import ingestgc.settings.Setting.Topic;
import ingestgc.settings.Settings;
import ingestgc.sweep.Candidate;
import ingestgc.sweep.Preview.Loss;
import ingestgc.sweep.Progress;
import ingestgc.sweep.Shortfall;
import ingestgc.webhook.DeliveryCounts;
import ingestgc.webhook.Dispatcher;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import org.slf4j.LoggerFactory;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
        name = "sweep",
        description = "Collect once, deliver the webhooks, and exit.",
        footer = {
            "  ingest-gc sweep --dry-run --list",
            "  ingest-gc sweep --namespace ns_abc123",
            "  ingest-gc sweep --max-rate 500 --max-jobs 1000000"
        })
final class SweepCommand extends DatabaseCommand {
    private static final Table<Candidate> JOBS =
            Table.ofLines("jobs", job -> job.id() + "  " + job.namespace() + "  " + job.status());

    private static final Table<Loss> NAMESPACES = Table.<Loss>named("namespaces")
            .column("NAMESPACE", Loss::id)
            .column("ORGANIZATION", loss -> new Organization(loss.organization()))
            .column("COMPLETED", Loss::completed)
            .column("FAILED", Loss::failed)
            .column("CANCELLED", Loss::cancelled)
            .column("WEBHOOKS", Loss::webhooks);

    private static final Table<Shortfall> SKIPPED = Table.<Shortfall>named("")
            .column("SKIPPED NAMESPACE", Shortfall::namespace)
            .column("ORGANIZATION", one -> new Organization(one.organization()))
            .column("JOBS", Shortfall::jobs)
            .column("DOCUMENTS COUNTED", Shortfall::counted)
            .column("MISSING", Shortfall::missing)
            .column("AT REST", one -> one.atRest() ? "yes" : "no");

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
        Run run = new Run(Logging.nextRun(), call.db().pool(), call.run(), call.cancellation());
        if (dryRun) {
            return preview(call.out(), run);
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
        ResultWriter out = call.out();
        report.error().ifPresent(Cli::fail);
        boolean refused = report.exitCode() > Failure.FAILED;
        if (!refused) {
            LoggerFactory.getLogger(SweepCommand.class).info("run {} {}", report.runId(), report.summary());
        }
        out.fields(report);
        out.rows(SKIPPED, report.missingDocuments().stream());
        Webhooks sent = report.webhooks();
        if (!refused || report.jobs().eligible() + sent.delivered() + sent.handedOver() > 0) {
            out.line("Sweep: " + report.summary()
                    + (report.undo() || report.jobs().deleted() == 0 ? "" : ". No copies were kept."));
            out.line("Webhooks: " + sent.queued() + " queued, " + sent.delivered() + " delivered" + sent.waiting());
            report.jobs()
                    .negatives()
                    .forEach(counter -> out.line("Negative counter: %s %s is at %s"
                            .formatted(counter.kind().label(), counter.id(), counter.value())));
        }
        out.end();
        return report.exitCode();
    }

    private int preview(ResultWriter out, Run run) {
        DryRun preview;
        try (Rows<Candidate> jobs = list ? out.open(JOBS) : job -> {}) {
            preview = run.preview(jobs);
        }
        Report report = preview.report();
        if (list && report.jobs().eligible() > 0) {
            out.line("");
        }
        out.fields(report);
        out.rows(NAMESPACES, preview.namespaces().stream());
        out.rows(SKIPPED, report.missingDocuments().stream());
        if (report.error().isEmpty() || !report.missingDocuments().isEmpty()) {
            out.line("Dry run: " + report.summary() + ". Nothing was changed.");
        }
        report.error().ifPresent(Cli::fail);
        return report.exitCode();
    }
}
