package ingestgc.cli;

import ingestgc.db.Database;
import ingestgc.hold.Holds.Hold;
import ingestgc.host.HostTables;
import ingestgc.host.IdKind;
import ingestgc.input.PastedText;
import ingestgc.input.UsageException;
import ingestgc.inspect.EmptyJobCounts;
import ingestgc.inspect.JobLookup;
import ingestgc.inspect.Verdict;
import ingestgc.inspect.Verdict.Present;
import ingestgc.outbox.DeliveryStatus;
import ingestgc.output.ResultTable;
import ingestgc.output.ResultWriter;
import ingestgc.output.SafeText;
import ingestgc.rule.MissingDocuments;
import ingestgc.rule.Rules;
import ingestgc.rule.Scope;
import ingestgc.run.Preflight;
import ingestgc.run.RunSettings;
import ingestgc.run.StoredSettings;
import ingestgc.safety.Finding;
import ingestgc.safety.Grants;
import ingestgc.safety.SafetyChecks;
import ingestgc.schema.SchemaState;
import ingestgc.settings.Setting.Topic;
import ingestgc.settings.Settings;
import ingestgc.time.Durations;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/**
 * The {@code explain} command, which reports why a job is kept or when it was deleted. Given a namespace, an
 * organization or no id, the command counts the jobs that have no documents.
 */
@Command(
        name = "explain",
        description = {
            "Show why a job is kept, or when it was deleted.",
            "Given a namespace, an organization or no id, this command counts the jobs that have"
                    + " no documents, grouped by the reason that they are kept."
        },
        footer = {
            "  ingest-gc explain job_abc123",
            "  ingest-gc explain evt_4kQ9zXw2LmN7pR1sT6uV8yA3b",
            "  ingest-gc explain --external-id invoice-17 --organization org_abc123",
            "  ingest-gc explain org_abc123",
            "  ingest-gc explain"
        })
final class ExplainCommand extends DatabaseCommand {
    private static final int HOLD_LINES = 20;

    private static final ResultTable<DeliveryStatus> WEBHOOKS = ResultTable.<DeliveryStatus>named("")
            .column("DELIVERY", DeliveryStatus::id)
            .column("ENDPOINT", DeliveryStatus::endpoint)
            .column("STATE", DeliveryStatus::state)
            .column("ATTEMPTS", DeliveryStatus::attempts)
            .column("REASON", delivery -> new ResultTable.Reason(delivery.reason()))
            .column("EVENT", DeliveryStatus::eventId)
            .column("HTTP", DeliveryStatus::httpStatus)
            .column("QUEUED", DeliveryStatus::queuedAt)
            .column("LAST ATTEMPT", DeliveryStatus::lastAttemptAt)
            .column("NEXT ATTEMPT", DeliveryStatus::nextAttemptAt)
            .column("TASK RUN", DeliveryStatus::taskRun)
            .minor("QUEUED", "LAST ATTEMPT", "TASK RUN", "HTTP", "EVENT", "NEXT ATTEMPT", "ATTEMPTS");

    @Parameters(
            paramLabel = "ID",
            arity = "0..1",
            description = "The id of the job, webhook event, namespace or organization to explain.")
    private @Nullable String id;

    @Option(names = "--external-id", paramLabel = "TEXT", description = "Explain the job that has this external id.")
    private @Nullable String externalId;

    ExplainCommand() {
        super(Set.of(Limit.LISTS, Limit.DURATION), Topic.SELECTION);
    }

    @Override
    boolean writes() {
        return false;
    }

    @Override
    void validate() {
        if (id != null && externalId != null) {
            throw new UsageException("give either an id or --external-id");
        } else if (id != null && PastedText.ids(List.of(id)).size() > 1) {
            throw new UsageException("give one id at a time");
        }
    }

    @Override
    int run(Invocation call) {
        Database db = call.db();
        ResultWriter out = call.out();
        StoredSettings stored = StoredSettings.read(db);
        RunSettings settings = call.runSettings(Settings.Use.PREVIEW).apply(stored);
        call.reportStoredSettings(stored, settings);
        Grants grants = Grants.of(db);
        // Hazards are schema problems that make deleting unsafe, so no job can be deleted while one exists. Do not fail
        // because of them yet, as the command can still explain a job that has already been deleted.
        List<Finding> hazards = SafetyChecks.requireReadable(db, grants);
        Preflight preflight = Preflight.run(db, settings, grants, false);
        Rules rules = preflight.rules();

        JobLookup lookup = new JobLookup(db, rules);
        if (id == null && externalId == null) {
            SafetyChecks.refuse(hazards);
            showCounts(
                    call,
                    preflight,
                    call.settings().isManual() ? rules.selection().scope().withoutExclusions() : Scope.ALL);
            return 0;
        }

        String asked = externalId != null ? externalId : PastedText.clean(Objects.requireNonNull(id));
        List<String> spellings = externalId != null ? lookup.byExternalId(asked) : lookup.byId(asked);
        Optional<Scope> owner =
                externalId == null && IdKind.JOB.existing(db, spellings).isEmpty()
                        ? lookup.owner(asked)
                        : Optional.empty();
        if (owner.isPresent()) {
            SafetyChecks.refuse(hazards);
            out.limitedTo(owner.get().describe());
            showCounts(call, preflight, owner.get());
            return 0;
        }

        Verdict verdict = Verdict.on(spellings, db, rules, preflight.missingDocuments(), call.deadline());
        SafetyChecks.refuse(verdict instanceof Present ? hazards : List.of());
        out.fields(verdict);
        if (verdict instanceof Present present) {
            show(out, present, rules, lookup.holds(present.id(), present.namespaceId(), present.organizationId()));
        } else if (verdict instanceof Verdict.Collected collected) {
            show(call, collected, rules.now());
            show(out, lookup.holds(collected.id(), collected.namespaceId(), collected.organizationId()));
        } else {
            out.line(unknown(asked));
        }
        SchemaState.Status schema = rules.schema().status();
        if (schema == SchemaState.Status.READY) {
            show(out, lookup.trace(verdict instanceof Present job ? List.of(job.id()) : spellings), verdict);
        } else if (schema == SchemaState.Status.OUTDATED) {
            out.line("The ingest_gc schema is older than this version of ingest-gc, so earlier deletions"
                    + " are not shown. Run `ingest-gc migrate`.");
        } else if (schema == SchemaState.Status.UNREADABLE) {
            out.line("This role cannot read the history, so earlier deletions of the job are not shown.");
        }
        return 0;
    }

    private String unknown(String asked) {
        if (externalId == null && asked.startsWith("evt_")) {
            return "Event " + asked + " is unknown: it never existed, or has expired from the history.";
        } else if (externalId == null && asked.matches("(org|ns)_.*")) {
            return (asked.startsWith("org_") ? "Organization " : "Namespace ") + asked + " is unknown.";
        }
        return (externalId != null ? "The external id " : "Job ") + asked
                + " is unknown: there is no such job, and no run in the history collected it.";
    }

    private static void show(ResultWriter out, List<Hold> holds) {
        out.fields(Map.of("holds", holds));
        holds.stream().limit(HOLD_LINES).forEach(held -> out.line("Hold on " + HoldCommand.subject(held)));
        if (holds.size() > HOLD_LINES) {
            out.line("There are more holds: `ingest-gc status --all` lists them.");
        }
    }

    private static void showCounts(Invocation call, Preflight preflight, Scope customers) {
        ResultWriter out = call.out();
        Rules rules = preflight.rules();
        EmptyJobCounts counts =
                EmptyJobCounts.take(call.db(), rules, customers, preflight.missingDocuments(), call.deadline());
        out.summary(
                counts,
                "Jobs without documents: " + counts.empty()
                        + (counts.complete() ? "" : ", before max-duration ended the count"));
        out.line("Collectable: " + counts.collectable()
                + counts.oldestCollectableUpdatedAt()
                        .map(at -> ", the oldest last updated " + Durations.format(Duration.between(at, rules.now()))
                                + " ago")
                        .orElse(""));
        if (counts.kept().isEmpty()) {
            out.line("No job without documents is being kept.");
        }
        out.rows(
                ResultTable.<String>named("")
                        .column("KEPT FOR", reason -> reason)
                        .column("JOBS", counts.kept()::get)
                        .column("BECAUSE", reason -> description(rules, reason))
                        .prose("BECAUSE"),
                counts.kept().keySet().stream());
        if (!customers.equals(Scope.ALL)) {
            show(out, new JobLookup(call.db(), rules).holds(customers));
        }
    }

    private static void show(ResultWriter out, Present job, Rules rules, List<Hold> holds) {
        out.line(
                "Job %s (%s, namespace %s) is %s.".formatted(job.id(), job.status(), job.namespaceId(), job.verdict()));
        job.reasons().forEach(reason -> out.line("  " + reason + ": " + description(rules, reason)));
        show(out, holds);
        job.graceEndsAt()
                .ifPresent(end -> out.line("Its grace period " + (end.isAfter(rules.now()) ? "ends" : "ended") + " at "
                        + SafeText.time(end) + "."));
        job.rejected()
                .ifPresent(last -> out.line(
                        "PostgreSQL rejected its deletion at " + SafeText.time(last.at()) + ": " + last.error()));
    }

    private static void show(Invocation call, Verdict.Collected job, Instant now) {
        ResultWriter out = call.out();
        out.line("Job %s (namespace %s) was collected at %s by run %s."
                .formatted(job.id(), job.namespaceId(), SafeText.time(job.collectedAt()), job.runId()));
        if (job.status() != null) {
            String age = job.updatedAt() == null
                    ? ""
                    : ", and had not been updated for "
                            + Durations.format(Duration.between(job.updatedAt(), job.collectedAt()));
            out.line("It was " + job.status() + ", had no documents" + age + ".");
        }
        String customer = job.organizationId();
        if (customer != null) {
            String name =
                    HostTables.organizationNames(call.db(), Set.of(customer)).get(customer);
            out.line("It belonged to organization " + customer + (name == null ? "" : " (" + name + ")") + ".");
        }
        Instant until = job.restorableUntil();
        if (until == null) {
            out.line("It has no undo copy, so it cannot be restored.");
        } else if (job.namespaceGone()) {
            out.line("It has an undo copy, but cannot be restored, because its namespace was deleted.");
        } else {
            String deadline = "until " + SafeText.time(until);
            String held = (until.isAfter(now) ? deadline + " and " : "") + "for as long as it is on hold";
            out.line("`ingest-gc restore " + job.id() + " --hold` can restore it " + (job.held() ? held : deadline)
                    + ".");
        }
    }

    private static void show(ResultWriter out, JobLookup.Trace trace, Verdict verdict) {
        out.fields(trace);
        String restored = verdict instanceof Verdict.Collected
                ? "Before that, it had been collected and restored at "
                : "It was collected, and restored at ";
        trace.restoredAt().ifPresent(at -> out.line(restored + SafeText.time(at) + "."));
        if (trace.webhooks().isEmpty() && verdict instanceof Verdict.Collected) {
            out.line("It has no webhooks.");
        }
        out.rows(WEBHOOKS, trace.webhooks().stream());
    }

    private static String description(Rules rules, String reason) {
        return reason.equals(MissingDocuments.REASON) ? MissingDocuments.DESCRIPTION : rules.description(reason);
    }
}
