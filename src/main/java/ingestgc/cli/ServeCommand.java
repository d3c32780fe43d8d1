package ingestgc.cli;

import ingestgc.run.Run;
import ingestgc.schedule.Service;
import ingestgc.settings.Setting;
import ingestgc.settings.Setting.Topic;
import java.util.List;
import picocli.CommandLine.Command;

@Command(
        name = "serve",
        description = "Stay up: sweep on a schedule, deliver webhooks, serve /metrics and /healthz.",
        footer = {
            "  ingest-gc serve --config ingest-gc.yaml",
            "  ingest-gc serve --schedule '*/15 * * * *' --listen 0.0.0.0:9464"
        })
final class ServeCommand extends DatabaseCommand {
    ServeCommand() {
        super(
                List.of(
                        Topic.TIME_LIMIT,
                        Topic.LISTS,
                        Topic.SELECTION,
                        Topic.COLLECTION,
                        Topic.WEBHOOKS,
                        Topic.SERVICE),
                Topic.ALL);
    }

    @Override
    int run(Invocation given) {
        Invocation call = withScheduleSettings(given);
        call.out().limitedTo(call.settings().scope().describe());
        new Service(call.db().pool(), call.runSettings(), call.cancellation())
                .serve(
                        call.settings().get(Setting.SCHEDULE),
                        call.settings().get(Setting.LISTEN),
                        () -> new Run(Logging.nextRun(), call.db().pool(), call.runSettings(), call.cancellation()),
                        report -> SweepCommand.show(call, report));
        return 0;
    }
}
