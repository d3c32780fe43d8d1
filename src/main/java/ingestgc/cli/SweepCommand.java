package ingestgc.cli;

import ingestgc.batch.Candidate;
import ingestgc.connect.DatabaseUrl;
import ingestgc.dispatch.DeliveryCounts;
import ingestgc.input.UsageException;
import ingestgc.metrics.Metrics;
import ingestgc.output.ResultTable;
import ingestgc.output.ResultTable.Organization;
import ingestgc.output.ResultWriter;
import ingestgc.output.ResultWriter.Rows;
import ingestgc.rule.MissingDocuments.Shortfall;
import ingestgc.run.Failure;
import ingestgc.run.Run;
import ingestgc.run.RunReport;
import ingestgc.run.RunReport.Webhooks;
import ingestgc.settings.Setting.Topic;
import ingestgc.settings.Settings;
import ingestgc.sweep.DryRun.NamespaceForecast;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.slf4j.LoggerFactory;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/**
 * The {@code sweep} command, which deletes the finished ingest jobs that have no documents, delivers webhooks, and then
 * exits.
 */
@Command(
        name = "sweep",
        description = {
            "Delete finished ingest jobs that have no documents.",
            "The command makes one run and exits. The run also lowers Agentset's job counters,"
                    + " erases expired records, and sends the webhooks that are due."
        },
        footer = {
            "  ingest-gc sweep --dry-run --list",
            "  ingest-gc sweep --namespace ns_abc123",
            "  ingest-gc sweep --max-rate 500 --max-jobs 1000000"
        })
final class SweepCommand extends DatabaseCommand {
    static final ResultTable<Candidate> JOBS =
            ResultTable.ofLines("jobs", job -> job.id() + "  " + job.namespace() + "  " + job.status());

    private static final ResultTable<NamespaceForecast> NAMESPACES = ResultTable.<NamespaceForecast>named("namespaces")
            .column("NAMESPACE", NamespaceForecast::id)
            .column("ORGANIZATION", forecast -> Organization.owner(forecast.organization()))
            .column("COMPLETED", NamespaceForecast::completed)
            .column("FAILED", NamespaceForecast::failed)
            .column("CANCELLED", NamespaceForecast::cancelled)
            .column("WEBHOOKS", NamespaceForecast::webhooks);

    private static final int LARGEST_ROWS = 20;

    /**
     * The table in which a dry run shows, on a terminal, the namespaces with the most jobs to delete. The columns that
     * count jobs by status are omitted if the terminal is too narrow, so this table also has a column for the total.
     */
    private static final ResultTable<NamespaceForecast> LARGEST =
            NAMESPACES.column("JOBS", NamespaceForecast::eligible).minor("CANCELLED", "FAILED", "COMPLETED");

    private static final int SKIPPED_ROWS = 10;

    private static final ResultTable<Shortfall> SKIPPED = ResultTable.<Shortfall>named("")
            .column("SKIPPED NAMESPACE", Shortfall::namespace)
            .column("ORGANIZATION", one -> Organization.owner(one.organization()))
            .column("JOBS", Shortfall::jobs)
            .column("DOCUMENTS COUNTED", Shortfall::counted)
            .column("MISSING", Shortfall::missing)
            .column("AT REST", one -> one.atRest() ? "yes" : "no")
            .minor("AT REST", "ORGANIZATION");

    @Option(
            names = "--dry-run",
            description = "Count the jobs that would be deleted and the webhooks that would be queued, without"
                    + " changing anything.")
    private boolean dryRun;

    @Option(names = "--list", description = "List every job that would be deleted. Requires --dry-run.")
    private boolean list;

    @Option(
            names = "--all",
            description = "Show every namespace in a terminal, instead of only the 20 largest. Requires --dry-run.")
    private boolean all;

    @Mixin
    OverrideOption override = new OverrideOption();

    SweepCommand() {
        super(
                Set.of(Limit.LISTS, Limit.DURATION),
                Topic.SELECTION,
                Topic.RETENTION,
                Topic.COLLECTION,
                Topic.WEBHOOKS,
                Topic.ONE_SHOT);
    }

    /**
     * Returns whether this sweep is written to the audit trail. Only a sweep that overrides the settings stored in the
     * database is audited. A dry run is never audited.
     *
     * <p>Sweeps also appear in the history of runs, but that history expires. The audit trail keeps the evidence of an
     * override permanently.
     */
    @Override
    boolean isAudited(Settings settings) {
        return !dryRun && settings.overridesStoredSettings();
    }

    @Override
    boolean writes() {
        return !dryRun;
    }

    @Override
    void validate() {
        if ((list || all) && !dryRun) {
            throw new UsageException((list ? "--list" : "--all") + " needs --dry-run");
        }
    }

    /**
     * Publishes Prometheus metrics that report a failure when a sweep cannot start because a setting, an argument or
     * the database URL is invalid. Otherwise monitoring would still show the previous sweep's metrics, and a
     * misconfigured schedule would look healthy. Nothing is published for a dry run, or for a sweep with
     * {@code --namespace} or {@code --organization}.
     */
    @Override
    void onUsageError(UsageException why, Settings valid, Map<String, String> environment) {
        if (dryRun || valid.isManual()) {
            return;
        }
        Metrics metrics = new Metrics();
        metrics.add(RunReport.of(Failure.of(why), false));
        try {
            valid.publisher(() -> DatabaseUrl.parse(environment)).publish(metrics, DeliveryCounts.NOTHING);
        } catch (UsageException badUrl) {
            // Metrics in the Pushgateway are grouped by database, so they cannot be pushed without a valid
            // DATABASE_URL.
        }
    }

    @Override
    int run(Invocation call) {
        Settings.Use use = dryRun ? Settings.Use.PREVIEW : Settings.Use.SWEEP;
        Run run = new Run(
                Logging.nextRun(),
                call.db().pool(),
                stored -> call.settings().with(stored).runSettings(use),
                new Run.Audit(call.audit()::begin, call.audit()::finish),
                call.cancellation());
        if (dryRun) {
            return showDryRun(call, run);
        }
        RunReport report;
        try (ProgressBar bar = new ProgressBar(run.progress(), !call.settings().logsJson())) {
            report = run.sweep();
        }
        int code = show(call.out(), run, report);
        call.publish(run.deliveries(), report.recoveries().exhausted() == 0, metrics -> metrics.add(report));
        return code;
    }

    /** Logs and prints the report of a sweep that was not a dry run, and returns the sweep's exit code. */
    static int show(ResultWriter out, Run run, RunReport report) {
        out.limitedTo(run.settings().scope().describe());
        report.error().ifPresent(Cli::fail);
        boolean refused = report.exitCode() > Failure.FAILED;
        if (!refused) {
            LoggerFactory.getLogger(SweepCommand.class).info("run {} {}", report.runId(), report.summary());
        }
        out.fields(report);
        out.rows(SKIPPED, report.sweep().missing().worst().stream().limit(SKIPPED_ROWS));
        Webhooks sent = report.webhooks();
        if (!refused || report.sweep().eligibleOrZero() + sent.delivered() + sent.handedOver() > 0) {
            out.line("Sweep: " + report.summary()
                    + (report.undo() || report.sweep().deleted() == 0 ? "" : ". No undo copies were kept."));
            out.line("Webhooks: " + sent.queued() + " queued, " + sent.delivered() + " delivered"
                    + sent.describeWaiting());
            report.sweep()
                    .negativeCounters()
                    .forEach(counter -> out.line("Negative counter: %s %s is at %s"
                            .formatted(counter.kind().label(), counter.id(), counter.value())));
        }
        out.end();
        return report.exitCode();
    }

    private int showDryRun(Invocation call, Run run) {
        ResultWriter out = call.out();
        List<NamespaceForecast> namespaces = new ArrayList<>();
        RunReport report;
        try (Rows<Candidate> jobs = list ? out.open(JOBS) : job -> {}) {
            report = run.dryRun(jobs, namespaces::add);
        }
        if (list && report.sweep().eligibleOrZero() > 0) {
            out.line("");
        }
        out.limitedTo(run.settings().scope().describe());
        run.stored().ifPresent(stored -> call.reportStoredSettings(stored, run.settings()));
        out.fields(report);
        if (out.isTerminal()) {
            showLargest(out, namespaces);
        } else {
            out.rows(NAMESPACES, namespaces.stream());
        }
        out.rows(SKIPPED, report.sweep().missing().worst().stream().limit(SKIPPED_ROWS));
        if (report.error().isEmpty() || report.sweep().missing().namespaces() > 0) {
            out.line("Dry run: " + report.summary() + ". Nothing was changed.");
        }
        report.error().ifPresent(Cli::fail);
        return report.exitCode();
    }

    private void showLargest(ResultWriter out, List<NamespaceForecast> namespaces) {
        namespaces.sort(Comparator.comparingLong(NamespaceForecast::eligible).reversed());
        int shown = all ? namespaces.size() : Math.min(LARGEST_ROWS, namespaces.size());
        Stream<NamespaceForecast> total =
                namespaces.size() > 1 ? Stream.of(NamespaceForecast.total(namespaces)) : Stream.empty();
        out.rows(LARGEST, Stream.concat(namespaces.stream().limit(shown), total));
        if (shown < namespaces.size()) {
            out.line("These are the " + shown + " largest namespaces. --all shows the other "
                    + (namespaces.size() - shown) + ".");
        }
    }
}
