package ingestgc.cli;

import static java.util.stream.Collectors.joining;

import ingestgc.cli.Output.Organization;
import ingestgc.db.Database;
import ingestgc.db.OurSchema;
import ingestgc.db.TransactionProfile;
import ingestgc.host.Ids;
import ingestgc.host.Watch;
import ingestgc.host.Watch.WatchState;
import ingestgc.rule.Holds;
import ingestgc.rule.Holds.Held;
import ingestgc.rule.Holds.Target;
import ingestgc.run.Failure;
import ingestgc.run.RunStore;
import ingestgc.run.RunStore.RunState;
import ingestgc.run.RunStore.StoredRun;
import ingestgc.settings.Setting.Topic;
import ingestgc.time.Durations;
import ingestgc.webhook.Backlog;
import ingestgc.webhook.WaitingDeliveries;
import ingestgc.webhook.WaitingDeliveries.Choice;
import ingestgc.webhook.WaitingDeliveries.Delivery;
import ingestgc.webhook.WaitingDeliveries.Summary;
import java.time.Duration;
import java.time.Instant;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(name = "status", description = "Show the last runs, the holds, and the webhooks that are pending or parked.")
final class StatusCommand extends DatabaseCommand {
    private static final int RUNS = 10;
    private static final int MOST_RUNS = 10_000;
    private static final int ROWS = 20;

    @Option(names = "--endpoint", paramLabel = "ID", split = ",", description = "List this endpoint's parked webhooks.")
    private List<String> endpoints = List.of();

    @Option(names = "--all", description = "List every run, hold, endpoint and parked webhook.")
    private boolean all;

    private record Watching(WatchState state, Optional<Long> notes) {}

    private record Status(
            Optional<StoredRun> lastRun,
            Optional<StoredRun> running,
            Optional<Instant> lastSuccessAt,
            Optional<Long> lastSuccessAgeSeconds,
            Optional<Held> paused,
            List<Held> pauses,
            Stream<Held> holds,
            Watching watch,
            List<StoredRun> runs,
            Backlog webhooks,
            List<Summary> endpoints,
            Stream<Delivery> parked) {}

    StatusCommand() {
        super(Topic.LISTS);
    }

    @Override
    boolean writes() {
        return false;
    }

    @Override
    int run(Invocation call) {
        Database db = call.database();
        boolean present = OurSchema.read(db).requireCurrentIfPresent();
        WaitingDeliveries parked = new WaitingDeliveries(db, call.narrowing(db)::rowsOf);
        List<StoredRun> runs = present
                ? RunStore.recent(db.under(TransactionProfile.REPORT), all ? MOST_RUNS : RUNS, false)
                : List.of();
        Optional<Instant> success = present ? RunStore.lastSuccess(db) : Optional.empty();
        Holds holds = new Holds(db);
        List<Held> pauses = present ? holds.on(List.of(Target.PAUSE)) : List.of();
        List<Summary> waiting = present ? parked.byEndpoint() : List.of();
        Watch watch = Watch.read(db, false);
        Status status = new Status(
                RunStore.lastEnded(runs),
                runs.stream().filter(run -> run.state() == RunState.RUNNING).findFirst(),
                success,
                success.map(at -> Math.max(0, Duration.between(at, db.now()).toSeconds())),
                pauses.stream().findFirst(),
                pauses,
                present ? holds.list() : Stream.of(),
                new Watching(watch.state(), watch.notes(db)),
                runs,
                new Backlog(
                        waiting.stream().mapToLong(Summary::pending).sum(),
                        waiting.stream().mapToLong(Summary::parked).sum(),
                        0),
                waiting,
                present ? parked.parked(new Choice(List.of(), endpoints)) : Stream.of());
        call.show(status, out -> {
            showRuns(out, status);
            showWaiting(out, status, all ? Long.MAX_VALUE : ROWS);
        });
        return 0;
    }

    private static void showRuns(Output out, Status status) {
        out.table(
                List.of("RUN", "STARTED", "SWEPT", "STOP", "DELETED", "SKIPPED", "FAILED", "ON", "SETTINGS", "ERROR"),
                status.runs().stream(),
                run -> Arrays.asList(
                        run.report().runId(),
                        run.startedAt(),
                        run.state() == RunState.FINISHED
                                ? Durations.format(
                                        Duration.ofMillis(run.report().sweepMillis()))
                                : "",
                        run.state() == RunState.FINISHED ? run.report().stop() : run.state(),
                        run.report().jobs().deleted(),
                        run.report().jobs().skipped(),
                        run.report().jobs().failed(),
                        run.version() == null ? "" : run.machine() + " " + run.version(),
                        run.settings() == null
                                ? ""
                                : run.settings().entrySet().stream()
                                        .map(Object::toString)
                                        .collect(joining(" ")),
                        run.report().error().map(Failure::message).orElse("")));
        out.line("Last success: "
                + status.lastSuccessAgeSeconds()
                        .map(age -> Durations.format(Duration.ofSeconds(age)) + " ago")
                        .orElse("never"));
        status.pauses().forEach(pause -> out.line("PAUSED " + HoldCommand.describe(pause)));
        if (status.watch().state() != WatchState.NOT_INSTALLED) {
            out.line("Watch: " + status.watch().state().label()
                    + status.watch()
                            .notes()
                            .map(notes -> ", " + notes + " notes waiting")
                            .orElse(""));
        }
    }

    private static void showWaiting(Output out, Status status, long limit) {
        out.line("Webhooks: " + status.webhooks().pending() + " pending, "
                + status.webhooks().parked() + " parked");
        List<Held> holds = status.holds().limit(limit).toList();
        if (!status.endpoints().isEmpty() || !holds.isEmpty()) {
            out.line("");
        }
        out.table(
                List.of("HOLD ON", "ID", "BY", "SINCE", "UNTIL", "REASON"),
                holds.stream(),
                held -> Arrays.asList(
                        held.kind(),
                        held.kind().equals(Ids.ORGANIZATION.label()) ? new Organization(held.id()) : held.id(),
                        held.who(),
                        held.since(),
                        held.until(),
                        held.reason()));
        out.table(
                List.of(
                        "ENDPOINT",
                        "ORGANIZATION",
                        "PENDING",
                        "PARKED",
                        "PAUSED UNTIL",
                        "NEXT ATTEMPT",
                        "COMMONEST REASON"),
                status.endpoints().stream().limit(limit),
                endpoint -> Arrays.asList(
                        endpoint.id(),
                        new Organization(endpoint.organization()),
                        endpoint.pending(),
                        endpoint.parked(),
                        endpoint.pausedUntil(),
                        endpoint.nextAttemptAt(),
                        endpoint.reason()));
        long parked = out.table(
                List.of("PARKED", "ENDPOINT", "JOB", "ATTEMPTS", "REASON"),
                status.parked().limit(limit),
                one -> List.of(one.id(), one.endpoint(), one.job(), one.attempts(), one.reason()));
        if (parked == limit || status.endpoints().size() > limit || holds.size() == limit) {
            out.line("Each table shows its first " + limit + " rows; --all shows the rest.");
        }
    }
}
