package ingestgc.cli;

import com.fasterxml.jackson.annotation.JsonUnwrapped;
import ingestgc.db.Database;
import ingestgc.db.Migrations;
import ingestgc.db.Recoveries;
import ingestgc.settings.Setting.Topic;
import ingestgc.time.Deadline;
import ingestgc.webhook.Backlog;
import ingestgc.webhook.Dispatcher;
import ingestgc.webhook.Sent;
import java.util.Map;
import picocli.CommandLine.Command;

@Command(name = "deliver", description = "Send the webhooks that are due, and exit.")
final class DeliverCommand extends DatabaseCommand {
    DeliverCommand() {
        super(Topic.WEBHOOKS, Topic.ONE_SHOT);
    }

    @Override
    int run(Invocation call) {
        Deadline deadline = call.deadline();
        Database db = call.run().database(call.pool(), deadline);
        Dispatcher dispatcher = new Dispatcher(call.run().webhooks());
        try (dispatcher) {
            Backlog backlog = Backlog.EMPTY;
            if (Migrations.isPresent(db)) {
                dispatcher.deliver(db, deadline, call.run().webhooks().linger());
                backlog = Backlog.count(db);
            }
            show(call, dispatcher.sent(), backlog);
            return 0;
        } finally {
            Recoveries recoveries = db.recovery().counts();
            call.publish(dispatcher.sent(), recoveries.exhausted() == 0, metrics -> metrics.add(recoveries));
        }
    }

    private static void show(Invocation call, Sent sent, Backlog backlog) {
        record Counts(
                long delivered,
                long cancelled,
                @JsonUnwrapped Backlog backlog) {}
        call.show(
                Map.of("webhooks", new Counts(sent.delivered(), sent.cancelled(), backlog)),
                out -> out.line("Webhooks: %s delivered, %s cancelled, %s pending, %s parked"
                        .formatted(sent.delivered(), sent.cancelled(), backlog.pending(), backlog.parked())));
    }
}
