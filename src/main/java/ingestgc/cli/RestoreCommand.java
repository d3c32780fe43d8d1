package ingestgc.cli;

import com.fasterxml.jackson.annotation.JsonUnwrapped;
import ingestgc.archive.Archive;
import ingestgc.archive.Restore;
import ingestgc.archive.Restore.Restored;
import ingestgc.db.Database;
import ingestgc.db.OurSchema;
import ingestgc.host.Access;
import ingestgc.host.Grants;
import ingestgc.host.Ids;
import ingestgc.host.Safety;
import ingestgc.run.Failure;
import ingestgc.settings.BadUsage;
import ingestgc.settings.Setting.Topic;
import ingestgc.time.Deadline;
import ingestgc.time.Moment;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(name = "restore", description = "Put collected jobs back. The role needs INSERT on ingest_job.")
final class RestoreCommand extends DatabaseCommand {
    @Parameters(paramLabel = "JOB", split = ",", description = "A job's id, with or without job_.")
    private List<String> jobs = List.of();

    @Option(names = "--run", paramLabel = "ID", description = "What this run collected.")
    private @Nullable UUID run;

    @Option(
            names = "--since",
            paramLabel = "TIME",
            description = "What was collected since then: 3d, a date or a time.")
    private @Nullable Moment since;

    @Option(
            names = "--set",
            paramLabel = "COLUMN=VALUE",
            description = "Give that column this value in every restored job.")
    private Map<String, String> given = Map.of();

    @Option(names = "--dry-run", description = "Say what would come back. Writes nothing.")
    private boolean dryRun;

    RestoreCommand() {
        super(Topic.LISTS);
    }

    @Override
    boolean writes() {
        return !dryRun;
    }

    @Override
    void validate() {
        if (jobs.isEmpty() && run == null && since == null) {
            throw new BadUsage("give job ids, --run or --since");
        }
    }

    @Override
    int run(Invocation call) {
        Deadline deadline = call.deadline();
        Database db = call.run().database(call.pool(), deadline);
        Grants grants = Safety.require(db, !dryRun);
        Safety.refuse(grants.lacking(dryRun ? Access.EXTERNAL_IDS : Access.RESTORE));
        if (dryRun ? !OurSchema.read(db).requireCurrentIfPresent() : !call.prepareToWrite(db, false)) {
            return Cli.fail(new Failure(Failure.FAILED, "no run has collected anything in this database"));
        }
        List<String> named = jobs.stream().map(String::strip).toList();
        Archive chosen = new Archive(
                Ids.JOB.spellings(named),
                Optional.ofNullable(run),
                Optional.ofNullable(since).map(time -> time.at(db.now())),
                Optional.empty(),
                call.narrowing(db));
        Restore restore = new Restore(db, new Restore.Request(chosen, named, given, dryRun), deadline);
        Restored done = call.json() ? asJson(call.out(), restore) : asText(call.out(), restore);
        return done.error().map(Failure::of).map(Cli::fail).orElse(done.failed() > 0 ? Failure.FAILED : 0);
    }

    private Restored asText(Output out, Restore restore) {
        Restored done = restore.run(job -> out.line("Not restored: " + job.id() + "  "
                + job.reason().label() + (job.detail() == null ? "" : ": " + job.detail())));
        out.line((dryRun ? "Would be restored: " : "Restored: ") + done.restored() + ". Already back: "
                + done.alreadyBack() + ". Not restored: " + done.failed() + ".");
        done.lostValues()
                .forEach((column, jobs) ->
                        out.line("The column \"" + column + "\" is gone. Jobs without their value of it: " + jobs
                                + ". Their copies stay until they expire."));
        out.sayLimit();
        return done;
    }

    /** The failures are written while the work goes on, so the counts follow them. */
    private static Restored asJson(Output out, Restore restore) {
        record Listed(
                Json.Streamed notRestored, @JsonUnwrapped AtomicReference<Restored> rest) {}
        AtomicReference<Restored> done = new AtomicReference<>();
        Json.print(out.writer, new Listed(item -> done.set(restore.run(item::accept)), done), out.limit());
        return Objects.requireNonNull(done.get());
    }
}
