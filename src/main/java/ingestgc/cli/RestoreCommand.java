package ingestgc.cli;

import ingestgc.db.Database;
import ingestgc.history.History;
import ingestgc.input.PastedText;
import ingestgc.input.UsageException;
import ingestgc.output.ResultTable;
import ingestgc.output.ResultWriter;
import ingestgc.output.ResultWriter.Rows;
import ingestgc.output.SafeText;
import ingestgc.restore.Restore;
import ingestgc.restore.Restore.NotRestored;
import ingestgc.restore.Restore.Restored;
import ingestgc.run.CommandFailedException;
import ingestgc.run.Failure;
import ingestgc.run.StoredSettings;
import ingestgc.safety.SafetyChecks;
import ingestgc.settings.Settings;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** The {@code restore} command, which reinserts deleted jobs from their undo copies. */
@Command(
        name = "restore",
        description = {
            "Restore deleted jobs from their undo copies.",
            "Select the jobs with ids, --run, --since or --younger-than. Unless it is on hold, a"
                    + " restored job can be deleted again when its grace period ends. The database role"
                    + " needs the INSERT privilege on ingest_job."
        },
        footer = {
            "  ingest-gc restore job_abc123 --hold",
            "  ingest-gc restore --since 3d --until 1d --organization org_abc123 --dry-run",
            "  ingest-gc restore --since '2026-01-02 03:00 UTC' --set region=eu"
        })
final class RestoreCommand extends DatabaseCommand {
    private static final ResultTable<NotRestored> NOT_RESTORED = ResultTable.ofLines(
            "notRestored",
            job -> "Not restored: " + job.id() + "  " + job.reason().label()
                    + (job.detail() == null ? "" : ": " + job.detail()));

    @Parameters(paramLabel = "JOB", description = "The id of a job to restore. The prefix job_ is optional.")
    private List<String> jobs = List.of();

    @Option(
            names = "--run",
            paramLabel = "ID",
            description = "Select only jobs deleted by the run with this id, as shown by `status`.")
    private @Nullable UUID run;

    @Mixin
    private Period period = new Period();

    @Option(
            names = "--younger-than",
            paramLabel = "DURATION",
            converter = Cli.RetentionPeriod.class,
            description = "Select only jobs that were last updated less than this long ago.")
    private @Nullable Duration youngerThan;

    @Option(
            names = "--set",
            paramLabel = "COLUMN=VALUE",
            description = "Set COLUMN to VALUE in every restored job. May be repeated.")
    private Map<String, String> overrides = Map.of();

    @Option(
            names = "--hold",
            description = "Place a hold on the jobs so that they are not deleted again. The hold has the reason \""
                    + Restore.HOLD_REASON + "\".")
    private boolean hold;

    @Option(names = "--dry-run", description = "Report what would be restored, without changing anything.")
    private boolean dryRun;

    RestoreCommand() {
        super(Set.of(Limit.LISTS, Limit.DURATION));
    }

    @Override
    boolean writes() {
        return !dryRun;
    }

    @Override
    void validate() {
        jobs = PastedText.ids(jobs);
        if (jobs.isEmpty() && run == null && period.since == null && youngerThan == null) {
            throw new UsageException("give job ids, --run, --since or --younger-than");
        }
    }

    @Override
    int run(Invocation call) {
        Database db = call.db();
        SafetyChecks.requireRestorable(db, !dryRun);
        if (!call.ingestGcTables().hasIngestGcTables()) {
            throw new CommandFailedException("no run has collected anything in this database");
        }
        Period.Resolved times = period.resolve(call);
        History chosen = new History(
                Optional.ofNullable(run),
                times.since(),
                times.until(),
                Optional.ofNullable(youngerThan),
                call.resolveScope());
        Restore restore = new Restore(
                db,
                new Restore.Request(chosen, jobs, overrides, hold, dryRun),
                Settings.of(StoredSettings.read(db)).sweep().selection(),
                call.deadline());
        try (Rows<NotRestored> failures = call.out().open(NOT_RESTORED)) {
            restore.run(failures);
        } finally {
            show(call.out(), restore.result());
            times.show(call.out());
        }
        return restore.result().failed() > 0 ? Failure.FAILED : 0;
    }

    private void show(ResultWriter out, Restored done) {
        out.summary(
                done,
                (dryRun ? "Would be restored: " : "Restored: ") + done.restored() + ". Already present: "
                        + done.alreadyBack() + ". Not restored: " + done.failed() + ".");
        done.lostValues()
                .forEach((column, count) ->
                        out.line("The column \"" + column + "\" no longer exists. Jobs restored without its value: "
                                + count + ". Their undo copies are kept until they expire."));
        if (done.restored() + (hold ? done.alreadyBack() : 0) > 0) {
            out.line(
                    hold
                            ? "A hold " + (dryRun ? "would keep" : "keeps") + " these jobs until you release it."
                            : done.collectableAt()
                                    .map(at -> "These jobs can be collected again from " + SafeText.time(at)
                                            + ". Use --hold to prevent that.")
                                    .orElse("These jobs will not be collected again, because of a hold,"
                                            + " their status, or the stored namespace and organization lists."));
        }
    }
}
