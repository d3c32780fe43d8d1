package ingestgc.cli;

import ingestgc.db.Database;
import ingestgc.db.RecoveryCounts;
import ingestgc.dispatch.DeliveryCounts;
import ingestgc.dispatch.Dispatcher;
import ingestgc.hold.Pause;
import ingestgc.outbox.WebhookBacklog;
import ingestgc.run.Failure;
import ingestgc.run.RunReport.Webhooks;
import ingestgc.settings.Setting.Topic;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;

@Command(
        name = "deliver",
        description = "Send the webhooks that are due, and exit.",
        footer = {"  ingest-gc deliver", "  ingest-gc deliver --organization org_abc123"})
final class DeliverCommand extends DatabaseCommand {
    private record Counts(
            long delivered,
            long handedOver,
            long cancelled,
            @Nullable Long pending,
            @Nullable Long parked) {}

    private record Delivered(Counts webhooks, boolean paused, Optional<Failure> error) {}

    DeliverCommand() {
        super(List.of(Topic.TIME_LIMIT, Topic.LISTS, Topic.WEBHOOKS, Topic.ONE_SHOT), List.of(Topic.WEBHOOKS));
    }

    @Override
    int run(Invocation given) {
        Invocation call = withScheduleSettings(given);
        Dispatcher dispatcher = new Dispatcher(call.runSettings().webhooks());
        try (dispatcher) {
            return deliver(call, dispatcher);
        } finally {
            RecoveryCounts recoveries = call.db().recovery().counts();
            call.publish(dispatcher, recoveries.exhausted() == 0, metrics -> metrics.add(recoveries));
        }
    }

    private static int deliver(Invocation call, Dispatcher dispatcher) {
        Database db = call.ourTables();
        dispatcher.limitTo(call.resolveScope());
        if (db.hasOurTables()) {
            dispatcher.deliver(
                    db, call.deadline(), call.runSettings().webhooks().linger());
        }
        DeliveryCounts sent = dispatcher.counts();
        Webhooks left = Webhooks.of(0, sent, WebhookBacklog.count(db));
        boolean paused = Pause.isOn(db);
        Optional<Failure> failure = dispatcher.handoverFailure().map(why -> new Failure(Failure.FAILED, why));
        String idle =
                !call.runSettings().webhooks().enabled() ? ". Webhooks are off." : paused ? ". Sending is paused." : "";
        Counts counts =
                new Counts(sent.delivered(), sent.handedOver(), sent.cancelled(), left.pending(), left.parked());
        String sentence = "Webhooks: " + sent.delivered() + " delivered, " + sent.cancelled() + " cancelled"
                + left.describeWaiting() + idle;
        call.out().summary(new Delivered(counts, paused, failure), sentence);
        return failure.map(Cli::fail).orElse(0);
    }
}
