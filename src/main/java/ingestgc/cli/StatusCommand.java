package ingestgc.cli;

import static ingestgc.db.Tables.EVENT;
import static ingestgc.db.TransactionProfile.REPORT;
import static java.util.stream.Collectors.joining;

import ingestgc.audit.AuditTrail;
import ingestgc.audit.AuditTrail.Action;
import ingestgc.db.Database;
import ingestgc.hold.Holds;
import ingestgc.hold.Holds.Hold;
import ingestgc.hold.Holds.Target;
import ingestgc.host.IdKind;
import ingestgc.input.PastedText;
import ingestgc.inspect.Attention;
import ingestgc.outbox.WaitingDeliveries;
import ingestgc.outbox.WaitingDeliveries.Choice;
import ingestgc.outbox.WaitingDeliveries.Delivery;
import ingestgc.outbox.WaitingDeliveries.Summary;
import ingestgc.outbox.WebhookBacklog;
import ingestgc.output.ResultTable;
import ingestgc.output.ResultTable.Organization;
import ingestgc.output.ResultTable.Reason;
import ingestgc.output.ResultWriter;
import ingestgc.run.Failure;
import ingestgc.run.RunStore;
import ingestgc.run.RunStore.RunState;
import ingestgc.run.RunStore.StoredRun;
import ingestgc.run.StoredSettings;
import ingestgc.settings.Settings;
import ingestgc.time.Durations;
import ingestgc.watch.Watch;
import ingestgc.watch.Watch.WatchState;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** The {@code status} command, which shows recent runs, holds, undelivered webhooks and the audit trail. */
@Command(
        name = "status",
        description = "Show recent runs, holds, undelivered webhooks and the audit trail.",
        footer = {"  ingest-gc status", "  ingest-gc status --organization org_abc123 --all"})
final class StatusCommand extends DatabaseCommand {
    private static final int LATEST = 10;
    private static final int LATEST_WITH_ALL = 10_000;
    private static final int ROWS = 20;

    private static final ResultTable<StoredRun> RUNS = ResultTable.<StoredRun>named("runs")
            .column("RUN", run -> run.report().runId())
            .column("STARTED", StoredRun::startedAt)
            .column(
                    "TOOK",
                    run -> run.finishedAt() == null
                            ? ""
                            : Durations.max(Duration.ZERO, Duration.between(run.startedAt(), run.finishedAt())))
            .column(
                    "STOP",
                    run -> run.state() == RunState.FINISHED ? run.report().stop() : run.state())
            .column("DELETED", run -> run.sweep().deleted())
            .column("SKIPPED", run -> run.sweep().skipped())
            .column("FAILED", run -> run.sweep().failed())
            .column("MACHINE AND VERSION", run -> run.version() == null ? "" : run.machine() + " " + run.version())
            .column(
                    "SETTINGS",
                    run -> run.settings() == null
                            ? ""
                            : run.settings().entrySet().stream()
                                    .map(Object::toString)
                                    .collect(joining(" ")))
            .column("ERROR", run -> run.report().error().map(Failure::message).orElse(""))
            .minor("SETTINGS", "MACHINE AND VERSION", "TOOK", "ERROR", "SKIPPED", "FAILED", "DELETED")
            .prose("SETTINGS", "ERROR");

    private static final ResultTable<Hold> HOLDS = ResultTable.<Hold>named("holds")
            .column("HOLD ON", Hold::kind)
            .column(
                    "ID",
                    held -> held.kind().equals(IdKind.ORGANIZATION.label())
                            ? Organization.subject(held.id())
                            : held.id())
            .column("BY", Hold::who)
            .column("SINCE", Hold::since)
            .column("UNTIL", Hold::until)
            .column("REASON", Hold::reason)
            .column(
                    "MIN AGE",
                    held -> held.minAge().map(Durations::formatExactly).orElse(null))
            .minor("SINCE", "BY", "UNTIL")
            .prose("BY", "REASON");

    private static final ResultTable<Summary> ENDPOINTS = ResultTable.<Summary>named("endpoints")
            .column("ENDPOINT", Summary::id)
            .column("ORGANIZATION", endpoint -> Organization.owner(endpoint.organization()))
            .column("PENDING", Summary::pending)
            .column("PARKED", Summary::parked)
            .column("WAITS UNTIL", Summary::waitsUntil)
            .column("REASON", endpoint -> new Reason(endpoint.reason()))
            .column("NEXT ATTEMPT", Summary::nextAttemptAt)
            .minor("NEXT ATTEMPT", "WAITS UNTIL");

    private static final ResultTable<Delivery> PARKED = ResultTable.<Delivery>named("parked")
            .column("PARKED DELIVERY", Delivery::id)
            .column("ENDPOINT", Delivery::endpoint)
            .column("JOB", Delivery::job)
            .column("ATTEMPTS", Delivery::attempts)
            .column("REASON", delivery -> new Reason(delivery.reason()))
            .minor("ATTEMPTS", "ENDPOINT");

    private static final ResultTable<Action> ACTIONS = ResultTable.<Action>named("actions")
            .column("ACTION", action -> (action.command() + " " + action.arguments()).strip())
            .column("AT", Action::at)
            .column("BY", Action::who)
            .column("RESULT", action -> Objects.requireNonNullElse(action.result(), "It has not finished."))
            .minor("BY", "AT")
            .prose("ACTION", "BY", "RESULT");

    @Option(
            names = "--endpoint",
            paramLabel = "ID",
            description = "List this endpoint's parked webhooks, which ingest-gc has stopped trying to send.")
    private List<String> endpoints = List.of();

    @Option(
            names = "--all",
            description =
                    "Show every hold, endpoint and parked webhook, and up to 10,000 runs and audit trail" + " entries.")
    private boolean all;

    private record Watching(WatchState state, Optional<Long> notes) {}

    private record Health(
            List<String> needsAttention,
            Optional<StoredRun> lastRun,
            Optional<StoredRun> running,
            Optional<Instant> lastSuccessAt,
            Optional<Long> lastSuccessAgeSeconds,
            Optional<Hold> paused,
            List<Hold> pauses,
            Watching watch,
            Map<String, String> scheduleSettings) {}

    StatusCommand() {
        super(Set.of(Limit.LISTS));
    }

    @Override
    boolean writes() {
        return false;
    }

    @Override
    int run(Invocation call) {
        Database db = call.ingestGcTables();
        ResultWriter out = call.out();
        Choice choice = new Choice(List.of(), PastedText.ids(endpoints));
        WaitingDeliveries deliveries =
                new WaitingDeliveries(db, call.resolveScope().rowsOf(EVENT));
        int latest = all ? LATEST_WITH_ALL : LATEST;
        long limit = all || json ? Long.MAX_VALUE : ROWS;

        List<Summary> waiting = deliveries.byEndpoint();
        WebhookBacklog backlog = new WebhookBacklog(
                waiting.stream().mapToLong(Summary::pending).sum(),
                waiting.stream().mapToLong(Summary::parked).sum(),
                waiting.stream().mapToLong(Summary::oldestPendingSeconds).max().orElse(0));
        showHealth(call, db, latest, backlog);
        out.summary(
                Map.of("webhooks", backlog),
                "Webhooks: " + backlog.pending() + " pending, " + backlog.parked() + " parked");
        List<Boolean> cutShort = List.of(
                showFirst(limit, out, HOLDS, new Holds(db).list()),
                showFirst(limit, out, ENDPOINTS, waiting.stream()),
                (all || json || !endpoints.isEmpty())
                        && showFirst(
                                limit,
                                out,
                                PARKED,
                                backlog.parked() == 0 ? Stream.empty() : deliveries.parked(choice)));
        if (backlog.parked() > 0 && !all && endpoints.isEmpty()) {
            out.line("`ingest-gc status --endpoint ID` lists an endpoint's parked webhooks.");
        }
        out.rows(
                ACTIONS,
                AuditTrail.latest(db.withProfile(REPORT), latest).stream()
                        .map(action -> json ? AuditTrail.withWholeArguments(db, action) : action));
        if (cutShort.contains(true)) {
            out.line("Each table shows its first " + limit + " rows; --all shows the rest.");
        }
        return 0;
    }

    /** Prints at most {@code limit} of {@code rows} as a table, and returns whether any rows were omitted. */
    private static <T> boolean showFirst(long limit, ResultWriter out, ResultTable<T> table, Stream<T> rows) {
        AtomicLong seen = new AtomicLong();
        out.rows(table, rows.takeWhile(row -> seen.incrementAndGet() <= limit));
        return seen.get() > limit;
    }

    private static void showHealth(Invocation call, Database db, int latest, WebhookBacklog backlog) {
        ResultWriter out = call.out();
        List<StoredRun> runs = RunStore.recent(db.withProfile(REPORT), latest, false);
        Optional<Instant> success = RunStore.lastSuccess(db);
        Optional<Long> age =
                success.map(at -> Math.max(0, Duration.between(at, db.now()).toSeconds()));
        List<Hold> pauses = new Holds(db).on(List.of(Target.PAUSE));
        Watch watch = Watch.read(call.db(), false);
        Optional<Long> notes = watch.pendingNoteCount(call.db());

        StoredSettings stored = StoredSettings.read(call.db());
        Optional<StoredRun> lastScheduled = RunStore.lastEnded(
                        runs.stream().filter(run -> run.report().scheduled()).toList())
                .or(() -> RunStore.lastEnded(RunStore.recent(db.withProfile(REPORT), 2, true)));
        List<String> needs =
                new ArrayList<>(Settings.of(stored).unusableStoredSettings().values());
        needs.addAll(Attention.needed(
                db, lastScheduled.map(StoredRun::report), age.map(Duration::ofSeconds), backlog, watch.state()));
        out.fields(new Health(
                needs,
                RunStore.lastEnded(runs),
                runs.stream().filter(run -> run.state() == RunState.RUNNING).findFirst(),
                success,
                age,
                pauses.stream().findFirst(),
                pauses,
                new Watching(watch.state(), notes),
                stored.values()));
        out.line(needs.isEmpty() ? "All is well." : "Needs attention: " + String.join("; ", needs) + ".");
        out.rows(RUNS, runs.stream());
        if (out.isTerminal()) {
            RunStore.lastEnded(runs)
                    .flatMap(run -> run.report().error())
                    .ifPresent(error -> out.line("The last run's error: " + error.message()));
        }
        out.line("Last success: "
                + age.map(seconds -> Durations.format(Duration.ofSeconds(seconds)) + " ago")
                        .orElse("never"));
        lastScheduled
                .filter(run -> !run.skippedNamespaces().isEmpty())
                .ifPresent(run -> out.line(
                        "Skipped for missing documents: namespace " + String.join(", ", run.skippedNamespaces())
                                + (run.sweep().missing().namespaces()
                                                > run.skippedNamespaces().size()
                                        ? " and more"
                                        : "")
                                + ". Run `ingest-gc sweep --dry-run` for the counts and what to do."));
        if (!stored.values().isEmpty()) {
            out.line("Stored settings: " + StoredSettings.describe(stored.values()));
        }
        if (!stored.unconfirmed().isEmpty()) {
            out.line("Some stored settings were saved by a sweep of an earlier release, and are"
                    + " unconfirmed. `ingest-gc settings` shows which.");
        }
        call.mentionIfWebhooksAreOff(stored);
        pauses.forEach(pause -> out.line("PAUSED " + HoldCommand.describe(pause)));
        if (watch.state() != WatchState.NOT_INSTALLED) {
            out.line("Watch: " + watch.state().label()
                    + notes.map(count -> ", " + count + " notes waiting").orElse(""));
        }
    }
}
