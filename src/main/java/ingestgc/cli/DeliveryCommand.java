package ingestgc.cli;

import static ingestgc.db.Tables.EVENT;
import static java.util.stream.Collectors.joining;

import ingestgc.input.PastedText;
import ingestgc.input.UsageException;
import ingestgc.outbox.WaitingDeliveries;
import ingestgc.outbox.WaitingDeliveries.Choice;
import ingestgc.outbox.WaitingDeliveries.Retried;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/**
 * The base class of the {@code retry} and {@code forget} commands, which take the same arguments to select webhook
 * deliveries.
 */
abstract class DeliveryCommand extends DatabaseCommand {
    @Parameters(
            paramLabel = "ID",
            description = "Select the webhook delivery with this id, as shown by `status` or `explain`.")
    private List<String> ids = List.of();

    @Option(
            names = "--endpoint",
            paramLabel = "ID",
            description = "Select the deliveries to this webhook endpoint. May be repeated.")
    private List<String> endpoints = List.of();

    @Option(names = "--all", description = "Select the deliveries to all webhook endpoints.")
    private boolean all;

    private final boolean takesPending;

    private DeliveryCommand(boolean takesPending) {
        super(Set.of(Limit.LISTS));
        this.takesPending = takesPending;
    }

    abstract void apply(Invocation call, WaitingDeliveries deliveries, Choice choice);

    @Override
    void validate() {
        ids = PastedText.ids(ids);
        endpoints = PastedText.ids(endpoints);
        ids.stream().filter(id -> !id.matches("\\d{1,18}")).findFirst().ifPresent(id -> {
            throw new UsageException("unknown argument " + id + "; a delivery's id is a number");
        });
        if (all != (ids.isEmpty() && endpoints.isEmpty())) {
            throw new UsageException("select deliveries with ids or --endpoint, or give --all without either");
        }
    }

    @Override
    int run(Invocation call) {
        WaitingDeliveries deliveries =
                new WaitingDeliveries(call.ingestGcTables(), call.resolveScope().rowsOf(EVENT));
        List<Long> numbers = ids.stream().map(Long::valueOf).toList();
        // Check every id first, so that nothing is changed if any id is mistyped.
        Set<Object> unknown = new LinkedHashSet<>(numbers);
        unknown.addAll(endpoints);
        if (!numbers.isEmpty()) {
            Choice named = new Choice(numbers, List.of());
            (takesPending ? deliveries.waiting(named) : deliveries.parked(named))
                    .forEach(one -> unknown.remove(one.number()));
        }
        if (!endpoints.isEmpty()) {
            deliveries.byEndpoint().forEach(endpoint -> unknown.remove(endpoint.id()));
        }
        if (!unknown.isEmpty()) {
            throw new UsageException("nothing is " + (takesPending ? "pending or " : "") + "parked for "
                    + unknown.stream().map(Object::toString).collect(joining(", "))
                    + "; `ingest-gc status` lists the deliveries");
        }
        apply(call, deliveries, new Choice(numbers, endpoints));
        return 0;
    }

    @Command(
            name = "retry",
            description = {
                "Make parked and pending webhooks due again now.",
                "A webhook is parked when ingest-gc has stopped trying to send it. This command"
                        + " resets the attempt limit of each selected delivery, and ends any backoff of its"
                        + " endpoint. `deliver`, `serve` or the next `sweep` then sends the webhooks."
            },
            footer = {"  ingest-gc retry --endpoint wh_abc123", "  ingest-gc retry --all --organization org_abc123"})
    static final class Retry extends DeliveryCommand {
        Retry() {
            super(true);
        }

        @Override
        void apply(Invocation call, WaitingDeliveries deliveries, Choice choice) {
            Retried done = deliveries.retry(choice);
            String endpoints = done.waitsEnded() == 0 ? "" : ". Endpoints that no longer wait: " + done.waitsEnded();
            call.out().summary(done, "Deliveries due again: " + done.retried() + endpoints);
            call.mentionPause(deliveries.db());
        }
    }

    @Command(
            name = "forget",
            description = {
                "Discard parked webhooks without sending them.",
                "A webhook is parked when ingest-gc has stopped trying to send it. Pending webhooks"
                        + " are not affected."
            },
            footer = {"  ingest-gc forget --endpoint wh_abc123 --dry-run", "  ingest-gc forget 17 18"})
    static final class Forget extends DeliveryCommand {
        @Option(
                names = "--dry-run",
                description = "Count the deliveries that would be discarded, without changing anything.")
        private boolean dryRun;

        Forget() {
            super(false);
        }

        @Override
        boolean writes() {
            return !dryRun;
        }

        @Override
        void apply(Invocation call, WaitingDeliveries deliveries, Choice choice) {
            record Forgotten(long forgotten, boolean dryRun) {}
            long count = dryRun ? deliveries.parked(choice).count() : deliveries.forget(choice);
            call.out()
                    .summary(
                            new Forgotten(count, dryRun),
                            (dryRun ? "Deliveries that would be forgotten: " : "Deliveries forgotten: ") + count);
        }
    }
}
