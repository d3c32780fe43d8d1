package ingestgc.cli;

import ingestgc.archive.Archive;
import ingestgc.archive.Archive.Removal;
import ingestgc.cli.Output.Organization;
import ingestgc.db.Database;
import ingestgc.db.OurSchema;
import ingestgc.settings.BadUsage;
import ingestgc.settings.Setting.Topic;
import ingestgc.time.Moment;
import java.time.Instant;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(name = "history", description = "List the jobs that were collected, the oldest first.")
final class HistoryCommand extends DatabaseCommand {
    @Option(names = "--run", paramLabel = "ID", description = "Only this run's.")
    private @Nullable UUID run;

    @Option(names = "--since", paramLabel = "TIME", description = "From then on: 3d, a date or a time.")
    private @Nullable Moment since;

    @Option(names = "--until", paramLabel = "TIME", description = "Before then.")
    private @Nullable Moment until;

    @Option(names = "--csv", description = "Print CSV.")
    private boolean csv;

    HistoryCommand() {
        super(Topic.LISTS);
    }

    @Override
    boolean writes() {
        return false;
    }

    @Override
    int run(Invocation call) {
        if (csv && call.json()) {
            throw new BadUsage("give either --csv or --json");
        }
        Database db = call.database();
        // It stops when its reader does, as `head` will.
        Stream<Removal> jobs = OurSchema.read(db).requireCurrentIfPresent()
                ? chosen(call, db).entries(db).takeWhile(job -> !System.out.checkError())
                : Stream.of();
        if (csv) {
            call.out()
                    .csv(List.of(
                            "id",
                            "namespace",
                            "organization",
                            "status",
                            "externalId",
                            "runId",
                            "collectedAt",
                            "restorableUntil"));
            jobs.forEachOrdered(job -> call.out().csv(row(job)));
            if (!call.out().limit().isEmpty()) {
                LoggerFactory.getLogger(HistoryCommand.class)
                        .info("limited to {}", call.out().limit());
            }
            return 0;
        }
        call.show(Map.of("jobs", jobs), out -> {
            List<String> header = List.of(
                    "JOB",
                    "NAMESPACE",
                    "ORGANIZATION",
                    "STATUS",
                    "EXTERNAL ID",
                    "RUN",
                    "COLLECTED",
                    "RESTORABLE UNTIL");
            out.line("Jobs collected: " + out.table(header, jobs, HistoryCommand::row));
        });
        return 0;
    }

    private Archive chosen(Invocation call, Database db) {
        Instant now = db.now();
        Archive chosen = new Archive(
                List.of(),
                Optional.ofNullable(run),
                Optional.ofNullable(since).map(time -> time.at(now)),
                Optional.ofNullable(until).map(time -> time.at(now)),
                call.narrowing(db));
        chosen.requireKnownRun(db);
        return chosen;
    }

    private static List<?> row(Removal job) {
        return Arrays.asList(
                job.id(),
                job.namespace(),
                new Organization(job.organization()),
                job.status(),
                job.externalId(),
                job.runId(),
                job.collectedAt(),
                job.restorableUntil());
    }
}
