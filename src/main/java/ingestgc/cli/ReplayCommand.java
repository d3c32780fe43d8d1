package ingestgc.cli;

import static ingestgc.db.Tables.EVENT;

import ingestgc.db.Database;
import ingestgc.input.PastedText;
import ingestgc.input.TimeArgument;
import ingestgc.outbox.Outbox;
import ingestgc.outbox.Subscriptions;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/**
 * The {@code replay} command, which queues webhooks that were already delivered to a customer's endpoint, so that they
 * are sent again.
 */
@Command(
        name = "replay",
        description = {
            "Queue an endpoint's delivered webhooks to be sent again.",
            "Each webhook keeps its original id and body. Webhooks for restored or erased jobs"
                    + " are left out. `deliver`, `serve` or the next `sweep` sends the webhooks."
        },
        footer = "  ingest-gc replay --endpoint wh_abc123 --since 3d")
final class ReplayCommand extends DatabaseCommand {
    @Option(
            names = "--endpoint",
            paramLabel = "ID",
            required = true,
            description = "Replay the webhooks of the endpoint with this id. Required.")
    private String endpoint = "";

    @Option(
            names = "--since",
            paramLabel = "TIME",
            required = true,
            description = "Replay the webhooks delivered since TIME. TIME is a duration before now (3d), a"
                    + " date, or a date and time, in UTC by default. Required.")
    private @Nullable TimeArgument since;

    ReplayCommand() {
        super(Set.of(Limit.LISTS));
    }

    @Override
    int run(Invocation call) {
        Database db = call.db();
        String id = PastedText.clean(endpoint);
        Database ourTables = call.ingestGcTables();
        Subscriptions.requireEndpoint(db, id);
        Period.Resolved times = Period.resolve(call, since, null);
        int replayed = Outbox.replay(
                ourTables, id, times.since().orElseThrow(), call.resolveScope().rowsOf(EVENT));
        call.out()
                .summary(
                        Map.of("replayed", replayed),
                        "Deliveries due again: " + replayed + ". `deliver`, `serve` or the next `sweep` sends them.");
        call.mentionPause(ourTables);
        times.show(call.out());
        return 0;
    }
}
