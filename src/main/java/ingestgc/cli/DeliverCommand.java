package ingestgc.cli;

import static ingestgc.db.Tables.EVENT;

import ingestgc.db.Database;
import ingestgc.db.Pause;
import ingestgc.db.Recoveries;
import ingestgc.rule.Scope;
import ingestgc.run.Failure;
import ingestgc.run.Report.Webhooks;
import ingestgc.settings.Setting.Topic;
import ingestgc.time.Deadline;
import ingestgc.webhook.Backlog;
import ingestgc.webhook.DeliveryCounts;
import ingestgc.webhook.Dispatcher;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;

@Command(name = "deliver", description = "Send the webhooks that are due, and exit.")
final class DeliverCommand extends DatabaseCommand {
    DeliverCommand() {
        super(Topic.LISTS, Topic.WEBHOOKS, Topic.ONE_SHOT);
    }

    @Override
    int run(Invocation call) {
        Deadline deadline = call.deadline();
        Database db = call.run().database(call.pool(), deadline);
        Dispatcher dispatcher = new Dispatcher(call.run().webhooks());
        try (dispatcher) {
            Optional<Backlog> backlog = Optional.of(Backlog.EMPTY);
            boolean paused = false;
            boolean present = call.prepareToWrite(db, false);
            Scope scope = call.narrowing(db);
            if (!scope.equals(Scope.ALL)) {
                dispatcher.limitTo(scope.rowsOf(EVENT));
            }
            if (present) {
                dispatcher.deliver(db, deadline, call.run().webhooks().linger());
                backlog = Backlog.count(db);
                paused = Pause.isOn(db);
            }
            Optional<Failure> failure = dispatcher.failure().map(why -> new Failure(Failure.FAILED, why));
            show(call, dispatcher.sent(), Webhooks.of(0, dispatcher.sent(), backlog), paused, failure);
            return failure.map(Cli::fail).orElse(0);
        } finally {
            Recoveries recoveries = db.recovery().counts();
            call.publish(dispatcher, recoveries.exhausted() == 0, metrics -> metrics.add(recoveries));
        }
    }

    private static void show(
            Invocation call, DeliveryCounts sent, Webhooks left, boolean paused, Optional<Failure> failure) {
        record Counts(
                long delivered,
                long handedOver,
                long cancelled,
                @Nullable Long pending,
                @Nullable Long parked) {}
        record Result(Counts webhooks, boolean paused, Optional<Failure> error) {}
        String idle = !call.run().webhooks().enabled() ? ". Webhooks are off." : paused ? ". Sending is paused." : "";
        call.show(
                new Result(
                        new Counts(
                                sent.delivered(), sent.handedOver(), sent.cancelled(), left.pending(), left.parked()),
                        paused,
                        failure),
                out -> out.line("Webhooks: " + sent.delivered() + " delivered, " + sent.cancelled() + " cancelled"
                        + left.waiting() + idle));
    }
}
