package ingestgc.cli;

import ingestgc.db.Database;
import ingestgc.db.Migrations;
import ingestgc.db.Mode;
import ingestgc.run.Failure;
import ingestgc.run.History;
import ingestgc.run.History.Entry;
import ingestgc.run.History.State;
import ingestgc.time.Durations;
import ingestgc.webhook.Parked;
import ingestgc.webhook.Parked.Choice;
import ingestgc.webhook.Parked.Delivery;
import ingestgc.webhook.Parked.Summary;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Locale;
import java.util.Map;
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
            Instant now,
            List<Entry> runs,
            Optional<Instant> lastSuccess,
            List<Summary> waiting,
            Stream<Delivery> parked) {
        long pendingCount() {
            return waiting.stream().mapToLong(Summary::pending).sum();
        }

        long parkedCount() {
            return waiting.stream().mapToLong(Summary::parked).sum();
        }

        Optional<Duration> sinceSuccess() {
            return lastSuccess.map(at -> Durations.max(Duration.ZERO, Duration.between(at, now)));
        }
    }

    @Override
    boolean writes() {
        return false;
    }

    @Override
    int run(Invocation call) {
        Database db = call.database();
        Status status = Migrations.isPresent(db)
                ? new Status(
                        db.now(),
                        db.transaction(Mode.REPORT, tx -> History.recent(tx, RUNS)),
                        db.transaction(Mode.BRIEF, History::lastSuccess),
                        new Parked(db).byEndpoint(),
                        new Parked(db).list(new Choice(List.of(), endpoints)))
                : new Status(db.now(), List.of(), Optional.empty(), List.of(), Stream.of());
        if (call.json()) {
            call.print(object(status));
        } else {
            showRuns(call.out(), status);
            showWebhooks(call.out(), status);
        }
        return 0;
    }

    private static void showRuns(Output out, Status status) {
        out.table(
                List.of("RUN", "STARTED", "SWEPT", "STOP", "DELETED", "SKIPPED", "FAILED", "ERROR"),
                status.runs(),
                run -> List.of(
                        run.report().id(),
                        run.startedAt(),
                        run.state() == State.FINISHED
                                ? Durations.format(run.report().sweepTime())
                                : "",
                        run.state() == State.FINISHED ? run.report().stop().label() : label(run),
                        run.report().jobs().deleted(),
                        run.report().jobs().skipped(),
                        run.report().jobs().failed(),
                        run.report().failure().map(Failure::message).orElse("")));
        out.line("Last success: "
                + status.sinceSuccess()
                        .map(age -> Durations.format(age) + " ago")
                        .orElse("never"));
    }

    private void showWebhooks(Output out, Status status) {
        long limit = all ? Long.MAX_VALUE : ROWS;
        out.line("Webhooks: " + status.pendingCount() + " pending, " + status.parkedCount() + " parked");
        if (!status.waiting().isEmpty()) {
            out.line("");
        }
        out.table(
                List.of("ENDPOINT", "PENDING", "PARKED", "PAUSED UNTIL", "COMMONEST REASON"),
                status.waiting().stream().limit(limit).toList(),
                endpoint -> List.of(
                        endpoint.endpoint(),
                        endpoint.pending(),
                        endpoint.parked(),
                        endpoint.pausedUntil().map(Output::time).orElse(""),
                        endpoint.reason()));
        List<Delivery> parked = status.parked().limit(limit).toList();
        out.table(
                List.of("PARKED", "ENDPOINT", "JOB", "ATTEMPTS", "REASON"),
                parked,
                one -> List.of(one.id(), one.endpoint(), one.job(), one.attempts(), one.reason()));
        if (parked.size() == limit || status.waiting().size() > limit) {
            out.line("Each table shows its first " + limit + " rows; --all shows the rest.");
        }
    }

    private static Map<String, Object> object(Status status) {
        return Json.object(
                "lastRun", History.lastEnded(status.runs()).map(StatusCommand::object),
                "running",
                        status.runs().stream()
                                .filter(run -> run.state() == State.RUNNING)
                                .findFirst()
                                .map(StatusCommand::object),
                "lastSuccessAt", status.lastSuccess(),
                "lastSuccessAgeSeconds", status.sinceSuccess().map(Duration::toSeconds),
                "runs", status.runs().stream().map(StatusCommand::object),
                "webhooks", Json.object("pending", status.pendingCount(), "parked", status.parkedCount()),
                "endpoints", status.waiting().stream().map(StatusCommand::object),
                "parked", status.parked().map(StatusCommand::object));
    }

    private static Map<String, Object> object(Entry run) {
        Map<String, Object> object = Json.of(run.report());
        object.putAll(Json.object("state", label(run), "startedAt", run.startedAt(), "finishedAt", run.finishedAt()));
        if (run.state() == State.RUNNING) {
            object.put("stop", Optional.empty());
        }
        return object;
    }

    private static Map<String, Object> object(Summary endpoint) {
        return Json.object(
                "id", endpoint.endpoint(),
                "pending", endpoint.pending(),
                "parked", endpoint.parked(),
                "pausedUntil", endpoint.pausedUntil(),
                "reason", endpoint.reason());
    }

    private static Map<String, Object> object(Delivery delivery) {
        return Json.object(
                "id", Long.toString(delivery.id()),
                "attempts", delivery.attempts(),
                "reason", delivery.reason(),
                "endpoint", delivery.endpoint(),
                "job", delivery.job());
    }

    private static String label(Entry run) {
        return run.state().name().toLowerCase(Locale.ROOT);
    }
}
