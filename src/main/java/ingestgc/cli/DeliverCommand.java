package ingestgc.cli;

import ingestgc.db.Database;
import ingestgc.db.RecoveryCounts;
import ingestgc.dispatch.DeliveryCounts;
import ingestgc.dispatch.DeliveryLog;
import ingestgc.dispatch.Dispatcher;
import ingestgc.hold.Pause;
import ingestgc.outbox.WebhookBacklog;
import ingestgc.run.Failure;
import ingestgc.run.RunReport.Webhooks;
import ingestgc.run.RunSettings;
import ingestgc.run.StoredSettings;
import ingestgc.settings.Setting.Topic;
import ingestgc.settings.Settings;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

/** The {@code deliver} command, which sends the webhooks that are due and then exits. */
@Command(
        name = "deliver",
        description = {"Send the webhooks that are due, then exit.", "No jobs are deleted."},
        footer = {"  ingest-gc deliver", "  ingest-gc deliver --organization org_abc123"})
final class DeliverCommand extends DatabaseCommand {
    private record Counts(
            long delivered,
            long handedOver,
            long cancelled,
            @Nullable Long pending,
            @Nullable Long parked) {}

    private record Delivered(Counts webhooks, boolean paused, Optional<Failure> error) {}

    @Mixin
    OverrideOption override = new OverrideOption();

    DeliverCommand() {
        super(Set.of(Limit.LISTS, Limit.DURATION), Topic.WEBHOOKS, Topic.ONE_SHOT);
    }

    @Override
    boolean isAudited(Settings settings) {
        return settings.overridesStoredSettings();
    }

    @Override
    int run(Invocation call) {
        DeliveryLog log = new DeliveryLog();
        try {
            return deliver(call, log);
        } finally {
            RecoveryCounts recoveries = call.db().recovery().counts();
            call.publish(log, recoveries.exhausted() == 0, metrics -> metrics.add(recoveries));
        }
    }

    private static int deliver(Invocation call, DeliveryLog log) {
        Database db = call.ingestGcTables();
        RunSettings settings =
                call.settings().with(StoredSettings.read(call.db())).runSettings(Settings.Use.DELIVER);
        settings.requireAccepted();
        try (Dispatcher dispatcher = new Dispatcher(settings.webhooks(), log)) {
            dispatcher.limitTo(call.resolveScope());
            if (db.hasIngestGcTables()) {
                dispatcher.deliver(db, call.deadline(), settings.stored().isCurrent());
            }
        }
        DeliveryCounts sent = log.counts();
        Webhooks left = Webhooks.of(0L, sent, WebhookBacklog.count(db));
        boolean paused = Pause.isOn(db);
        Optional<Failure> failure = log.handoverFailure().map(why -> new Failure(Failure.FAILED, why));
        String idle = !settings.webhooks().enabled() ? ". Webhooks are off." : paused ? ". Sending is paused." : "";
        if (db.hasIngestGcTables() && settings.stored().haveChanged(db)) {
            idle = ". The stored settings changed, so sending has stopped.";
        }
        Counts counts =
                new Counts(sent.delivered(), sent.handedOver(), sent.cancelled(), left.pending(), left.parked());
        String sentence = "Webhooks: " + sent.delivered() + " delivered, " + sent.cancelled() + " cancelled"
                + left.describeWaiting() + idle;
        call.out().summary(new Delivered(counts, paused, failure), sentence);
        return failure.map(Cli::fail).orElse(0);
    }
}
