package ingestgc.cli;

import ingestgc.db.Database;
import ingestgc.history.History;
import ingestgc.history.History.CollectedJob;
import ingestgc.input.UsageException;
import ingestgc.output.CsvWriter;
import ingestgc.output.ResultTable;
import ingestgc.output.ResultTable.Organization;
import ingestgc.output.ResultWriter;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** The {@code history} command, which lists the deleted jobs or counts them by organization. */
@Command(
        name = "history",
        description = {
            "List the jobs that ingest-gc has deleted, oldest first.",
            "The TOLD column refers to jobs for which a webhook reached the customer, may have"
                    + " reached the customer, or was handed over to Agentset for delivery."
        },
        footer = {
            "  ingest-gc history --since 1d --organization org_abc123",
            "  ingest-gc history --since 2026-01-01 --until 2026-02-01 --summary",
            "  ingest-gc history --csv > collected.csv"
        })
final class HistoryCommand extends DatabaseCommand {
    private static final ResultTable<CollectedJob> JOBS = ResultTable.<CollectedJob>named("jobs")
            .column("JOB", "id", CollectedJob::id)
            .column("NAMESPACE", CollectedJob::namespace)
            .column("ORGANIZATION", job -> Organization.owner(job.organization()))
            .column("STATUS", CollectedJob::status)
            .column("EXTERNAL ID", "externalId", CollectedJob::externalId)
            .column("RUN", "runId", CollectedJob::runId)
            .column("COLLECTED", "collectedAt", CollectedJob::collectedAt)
            .column("RESTORABLE UNTIL", "restorableUntil", CollectedJob::restorableUntil)
            .column("RESTORED", "restoredAt", CollectedJob::restoredAt)
            .column("TOLD", CollectedJob::told)
            .minor(
                    "RUN",
                    "RESTORABLE UNTIL",
                    "STATUS",
                    "NAMESPACE",
                    "RESTORED",
                    "ORGANIZATION",
                    "TOLD",
                    "COLLECTED",
                    "EXTERNAL ID");

    private static final ResultTable<History.Total> TOTALS = ResultTable.<History.Total>named("organizations")
            .column("ORGANIZATION", "id", total -> Organization.subject(total.id()))
            .column("COLLECTED", History.Total::collected)
            .column("RESTORED", History.Total::restored)
            .column("TOLD", History.Total::told);

    @Option(
            names = "--run",
            paramLabel = "ID",
            description = "List only the jobs deleted by the run with this id, as shown by `status`.")
    private @Nullable UUID run;

    @Mixin
    private Period period = new Period();

    @Option(names = "--summary", description = "Count the jobs by organization instead of listing them.")
    private boolean summary;

    @Option(names = "--csv", description = "Print the result as CSV.")
    private boolean csv;

    HistoryCommand() {
        super(Set.of(Limit.LISTS));
    }

    @Override
    boolean writes() {
        return false;
    }

    @Override
    void validate() {
        if (csv && json) {
            throw new UsageException("give either --csv or --json");
        }
    }

    @Override
    ResultWriter writer(ProcessContext process, Function<Set<String>, Map<String, String>> names) {
        return csv ? new CsvWriter(process.out(), process.terminal().isPresent()) : super.writer(process, names);
    }

    @Override
    int run(Invocation call) {
        Database db = call.ingestGcTables();
        Period.Resolved times = period.resolve(call);
        History chosen = new History(
                Optional.ofNullable(run), times.since(), times.until(), Optional.empty(), call.resolveScope());
        chosen.requireKnownRun(db);
        ResultWriter out = call.out();
        if (summary) {
            out.line("Organizations: " + out.rows(TOTALS, chosen.totals(db)));
        } else {
            out.line("Jobs collected: " + out.rows(JOBS, chosen.entries(db)));
        }
        times.show(out);
        return 0;
    }
}
