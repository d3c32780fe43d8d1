package ingestgc.cli;

import ingestgc.db.Database;
import ingestgc.db.OurSchema;
import ingestgc.rule.Scope;
import ingestgc.settings.BadUsage;
import ingestgc.settings.Setting.Topic;
import ingestgc.settings.Settings;
import ingestgc.webhook.WaitingDeliveries;
import ingestgc.webhook.WaitingDeliveries.Choice;
import ingestgc.webhook.WaitingDeliveries.Retried;
import ingestgc.webhook.WaitingDeliveries.Summary;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** {@code retry} and {@code forget}, which choose their deliveries alike. */
abstract class DeliveryCommand extends DatabaseCommand {
    @Parameters(paramLabel = "ID", description = "A delivery, as status or explain lists it.")
    private List<Long> ids = List.of();

    @Option(names = "--endpoint", paramLabel = "ID", split = ",", description = "All of this endpoint.")
    private List<String> endpoints = List.of();

    @Option(names = "--all", description = "All of every endpoint.")
    private boolean all;

    private DeliveryCommand() {
        super(Topic.LISTS);
    }

    /** There is nothing to work on before the first run. */
    abstract void apply(Invocation call, Optional<WaitingDeliveries> parked, Choice choice);

    Scope lists(Settings settings) {
        return settings.scopeWithFlaggedExclusions();
    }

    /** Whether it also works on deliveries that are pending. */
    boolean takesPending() {
        return this instanceof Retry;
    }

    @Override
    void validate() {
        if (all != (ids.isEmpty() && endpoints.isEmpty())) {
            throw new BadUsage("give either delivery ids or --endpoint, or else --all");
        }
    }

    @Override
    int run(Invocation call) {
        Database db = call.database();
        boolean present =
                writes() ? call.prepareToWrite(db, false) : OurSchema.read(db).requireCurrentIfPresent();
        WaitingDeliveries parked = new WaitingDeliveries(db, call.narrow(db, lists(call.settings()))::rowsOf);
        // A mistyped id changes nothing, not even for the ids beside it.
        List<Object> unknown = new ArrayList<>(ids);
        unknown.addAll(endpoints);
        if (present && !ids.isEmpty()) {
            Choice named = new Choice(ids, List.of());
            unknown.removeAll((takesPending() ? parked.waiting(named) : parked.parked(named))
                    .map(delivery -> Long.valueOf(delivery.id()))
                    .toList());
        }
        if (present && !endpoints.isEmpty()) {
            unknown.removeAll(parked.byEndpoint().stream().map(Summary::id).toList());
        }
        if (!unknown.isEmpty()) {
            throw new BadUsage("nothing is " + (takesPending() ? "pending or " : "") + "parked under " + unknown
                    + "; `ingest-gc status` lists what is");
        }
        apply(call, Optional.of(parked).filter(any -> present), new Choice(ids, endpoints));
        return 0;
    }

    @Command(name = "retry", description = "Give parked and pending webhooks a new allowance of attempts, due now.")
    static final class Retry extends DeliveryCommand {
        @Override
        void apply(Invocation call, Optional<WaitingDeliveries> parked, Choice choice) {
            Retried done = parked.map(all -> all.retry(choice)).orElse(new Retried(0, 0));
            call.show(
                    done,
                    out -> out.line("Deliveries retried: " + done.retried()
                            + (done.pausesLifted() == 0
                                    ? ""
                                    : ". Endpoints whose pause was lifted: " + done.pausesLifted())));
        }
    }

    @Command(name = "forget", description = "Drop parked webhooks.")
    static final class Forget extends DeliveryCommand {
        @Option(names = "--dry-run", description = "Count what would be dropped. Writes nothing.")
        private boolean dryRun;

        @Override
        boolean writes() {
            return !dryRun;
        }

        /** It destroys, so it obeys every exclusion. */
        @Override
        Scope lists(Settings settings) {
            return settings.scope();
        }

        @Override
        void apply(Invocation call, Optional<WaitingDeliveries> parked, Choice choice) {
            record Forgotten(long forgotten, boolean dryRun) {}
            long count = parked.map(all -> dryRun ? all.parked(choice).count() : all.forget(choice))
                    .orElse(0L);
            call.show(
                    new Forgotten(count, dryRun),
                    out -> out.line(
                            (dryRun ? "Deliveries that would be forgotten: " : "Deliveries forgotten: ") + count));
        }
    }
}
