package ingestgc.cli;

import ingestgc.db.Database;
import ingestgc.db.Limits;
import ingestgc.db.Migrations;
import ingestgc.run.Failure;
import ingestgc.run.History;
import ingestgc.run.History.RunState;
import ingestgc.run.History.StoredRun;
import ingestgc.time.Durations;
import ingestgc.webhook.Backlog;
import ingestgc.webhook.Parked;
import ingestgc.webhook.Parked.Choice;
import ingestgc.webhook.Parked.Delivery;
import ingestgc.webhook.Parked.Summary;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(name = "status", description = "Show the last runs, and the webhooks that are pending or parked.")
final class StatusCommand extends DatabaseCommand {
    private static final int RUNS = 10;
    private static final int ROWS = 20;

    @Option(names = "--endpoint", paramLabel = "ID", split = ",", description = "List this endpoint's parked webhooks.")
    private List<String> endpoints = List.of();

    @Option(names = "--all", description = "List every endpoint and parked webhook, as --json does.")
    private boolean all;

    private record Status(
            Optional<StoredRun> lastRun,
            Optional<StoredRun> running,
            Optional<Instant> lastSuccessAt,
            Optional<Long> lastSuccessAgeSeconds,
            List<StoredRun> runs,
            Backlog webhooks,
            List<Summary> endpoints,
            Stream<Delivery> parked) {}

    @Override
    boolean writes() {
        return false;
    }

    @Override
    int run(Invocation call) {
        Database db = call.database();
        boolean present = Migrations.isPresent(db);
        Instant now = db.now();
        List<StoredRun> runs = present ? History.recent(db.under(Limits.REPORT), RUNS) : List.of();
        Optional<Instant> success = present ? History.lastSuccess(db) : Optional.empty();
        List<Summary> waiting = present ? new Parked(db).byEndpoint() : List.of();
        Status status = new Status(
                History.lastEnded(runs),
                runs.stream().filter(run -> run.state() == RunState.RUNNING).findFirst(),
                success,
                success.map(at -> Math.max(0, Duration.between(at, now).toSeconds())),
                runs,
                new Backlog(
                        waiting.stream().mapToLong(Summary::pending).sum(),
                        waiting.stream().mapToLong(Summary::parked).sum(),
                        0),
                waiting,
                present ? new Parked(db).list(new Choice(List.of(), endpoints)) : Stream.of());
        call.show(status, out -> {
            showRuns(out, status);
            showWebhooks(out, status);
        });
        return 0;
    }

    private static void showRuns(Output out, Status status) {
        out.table(
                List.of("RUN", "STARTED", "SWEPT", "STOP", "DELETED", "SKIPPED", "FAILED", "ERROR"),
                status.runs(),
                run -> List.of(
                        run.report().runId(),
                        run.startedAt(),
                        run.state() == RunState.FINISHED
                                ? Durations.format(
                                        Duration.ofMillis(run.report().sweepMillis()))
                                : "",
                        run.state() == RunState.FINISHED
                                ? Objects.requireNonNull(run.report().stop())
                                : run.state(),
                        run.report().jobs().deleted(),
                        run.report().jobs().skipped(),
                        run.report().jobs().failed(),
                        run.report().error().map(Failure::message).orElse("")));
        out.line("Last success: "
                + status.lastSuccessAgeSeconds()
                        .map(age -> Durations.format(Duration.ofSeconds(age)) + " ago")
                        .orElse("never"));
    }

    private void showWebhooks(Output out, Status status) {
        long limit = all ? Long.MAX_VALUE : ROWS;
        out.line("Webhooks: " + status.webhooks().pending() + " pending, "
                + status.webhooks().parked() + " parked");
        if (!status.endpoints().isEmpty()) {
            out.line("");
        }
        out.table(
                List.of("ENDPOINT", "PENDING", "PARKED", "PAUSED UNTIL", "COMMONEST REASON"),
                status.endpoints().stream().limit(limit).toList(),
                endpoint -> List.of(
                        endpoint.id(),
                        endpoint.pending(),
                        endpoint.parked(),
                        Objects.requireNonNullElse(endpoint.pausedUntil(), ""),
                        endpoint.reason()));
        List<Delivery> parked = status.parked().limit(limit).toList();
        out.table(
                List.of("PARKED", "ENDPOINT", "JOB", "ATTEMPTS", "REASON"),
                parked,
                one -> List.of(one.id(), one.endpoint(), one.job(), one.attempts(), one.reason()));
        if (parked.size() == limit || status.endpoints().size() > limit) {
            out.line("Each table shows its first " + limit + " rows; --all shows the rest.");
        }
    }
}
