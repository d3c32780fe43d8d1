package ingestgc.cli;

import ingestgc.db.Pool;
import ingestgc.run.Run;
import ingestgc.run.RunSettings;
import ingestgc.run.StoredSettings;
import ingestgc.schedule.Service;
import ingestgc.settings.Setting;
import ingestgc.settings.Setting.Topic;
import ingestgc.settings.Settings;
import java.util.Set;
import java.util.function.Function;
import picocli.CommandLine.Command;

/**
 * The {@code serve} command, which runs until it is stopped. It sweeps on a schedule, delivers webhooks, and serves
 * metrics and a health check over HTTP.
 */
@Command(
        name = "serve",
        description = {
            "Run as a service that sweeps on a schedule.",
            "The service also sends webhooks as they become due, and serves /metrics and /healthz" + " over HTTP."
        },
        footer = {
            "  ingest-gc serve --config ingest-gc.yaml",
            "  ingest-gc serve --schedule '*/15 * * * *' --listen 0.0.0.0:9464"
        })
final class ServeCommand extends DatabaseCommand {
    ServeCommand() {
        super(
                Set.of(Limit.LISTS, Limit.DURATION),
                Topic.SELECTION,
                Topic.RETENTION,
                Topic.COLLECTION,
                Topic.WEBHOOKS,
                Topic.SERVICE);
    }

    @Override
    boolean isAudited(Settings settings) {
        return false;
    }

    @Override
    int run(Invocation call) {
        Settings settings = call.settings().withFlagsAsVariables();
        Function<StoredSettings, RunSettings> resolveSettings =
                stored -> settings.with(stored).runSettings(Settings.Use.SWEEP);
        Pool pool = call.db().pool();
        new Service(pool, resolveSettings, call.cancellation())
                .serve(
                        settings.get(Setting.SCHEDULE),
                        settings.get(Setting.LISTEN),
                        () -> new Run(Logging.nextRun(), pool, resolveSettings, Run.Audit.NONE, call.cancellation()),
                        (run, report) -> SweepCommand.show(call.out(), run, report));
        return 0;
    }
}
