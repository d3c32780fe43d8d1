package ingestgc.cli;

import ingestgc.db.Database;
import ingestgc.db.Migrations;
import ingestgc.settings.BadUsage;
import ingestgc.webhook.Parked;
import ingestgc.webhook.Parked.Choice;
import ingestgc.webhook.Parked.Summary;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** {@code retry} and {@code forget}, which choose their deliveries alike. */
abstract class ParkedCommand extends DatabaseCommand {
    @Parameters(paramLabel = "ID", description = "A parked delivery, as status lists it.")
    private List<Long> ids = List.of();

    @Option(
            names = "--endpoint",
            paramLabel = "ID",
            split = ",",
            description = "All that are parked for this endpoint.")
    private List<String> endpoints = List.of();

    @Option(names = "--all", description = "All that are parked.")
    private boolean all;

    private final String done;

    private ParkedCommand(String done) {
        this.done = done;
    }

    abstract long apply(Parked parked, Choice choice);

    @Override
    void validate() {
        if (all != (ids.isEmpty() && endpoints.isEmpty())) {
            throw new BadUsage("give either delivery ids or --endpoint, or else --all");
        }
    }

    @Override
    int run(Invocation call) {
        Database db = call.database();
        boolean present = Migrations.isPresent(db);
        Parked parked = new Parked(db);
        // A mistyped id changes nothing, not even for the ids beside it.
        List<Object> unknown = new ArrayList<>(ids);
        unknown.addAll(endpoints);
        if (present && !ids.isEmpty()) {
            unknown.removeAll(parked.list(new Choice(ids, List.of()))
                    .map(delivery -> Long.valueOf(delivery.id()))
                    .toList());
        }
        if (present && !endpoints.isEmpty()) {
            unknown.removeAll(parked.byEndpoint().stream().map(Summary::id).toList());
        }
        if (!unknown.isEmpty()) {
            throw new BadUsage("nothing is parked under " + unknown + "; `ingest-gc status` lists what is");
        }
        long count = present ? apply(parked, new Choice(ids, endpoints)) : 0;
        call.show(Map.of(done, count), out -> out.line("Deliveries " + done + ": " + count));
        return 0;
    }

    @Command(name = "retry", description = "Give parked webhooks a new allowance of attempts, due now.")
    static final class Retry extends ParkedCommand {
        Retry() {
            super("retried");
        }

        @Override
        long apply(Parked parked, Choice choice) {
            return parked.retry(choice);
        }
    }

    @Command(name = "forget", description = "Drop parked webhooks.")
    static final class Forget extends ParkedCommand {
        Forget() {
            super("forgotten");
        }

        @Override
        long apply(Parked parked, Choice choice) {
            return parked.forget(choice);
        }
    }
}
