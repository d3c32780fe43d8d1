package ingestgc.inspect;

import static ingestgc.db.Tables.COLLECTED;
import static ingestgc.db.TransactionProfile.REPORT;
import static ingestgc.hold.HoldConditions.ON_HOLD;
import static java.util.stream.Collectors.joining;

import ingestgc.db.Database;
import ingestgc.db.Sql;
import ingestgc.history.History;
import ingestgc.history.History.CollectedJob;
import ingestgc.hold.HoldConditions;
import ingestgc.hold.Holds;
import ingestgc.hold.Holds.Hold;
import ingestgc.hold.Holds.Target;
import ingestgc.host.HostTables;
import ingestgc.host.IdKind;
import ingestgc.input.PastedText;
import ingestgc.input.UsageException;
import ingestgc.outbox.DeliveryStatus;
import ingestgc.outbox.Outbox;
import ingestgc.rule.HeldInScope;
import ingestgc.rule.ListedIds;
import ingestgc.rule.Rules;
import ingestgc.rule.Scope;
import ingestgc.safety.Grants;
import ingestgc.safety.Permission;
import ingestgc.safety.SafetyChecks;
import ingestgc.schema.SchemaState;
import java.time.Instant;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Finds a job from an id that a customer might quote: a job id, an external id or the id of a webhook event. Also looks
 * up the holds that protect the job, when it was restored, and the webhooks about it. If the role lacks a required
 * privilege, a lookup throws an exception instead of returning an incomplete result.
 */
public record JobLookup(Database db, Rules rules) {
    /** The maximum number of jobs listed in the error message when several jobs have the same external id. */
    private static final int MAX_LISTED = 20;

    private static final int MAX_HELD_JOBS = 1_000;

    /** The time at which a job was last restored, if ever, and the status of its webhook deliveries. */
    public record Trace(Optional<Instant> restoredAt, List<DeliveryStatus> webhooks) {}

    /**
     * Returns the job ids to look up in the database for an id that an operator has entered. {@code typed} is either a
     * job id, with or without the prefix {@code job_}, or the id of a webhook event about the job.
     */
    public List<String> byId(String typed) {
        Optional<String> ofEvent =
                typed.startsWith("evt_") ? Outbox.jobOf(rules.schema().tablesOrEmpty(db), typed) : Optional.empty();
        return ofEvent.map(List::of).orElse(IdKind.JOB.spellings(typed));
    }

    /**
     * Finds a job by its external id. The search covers both existing jobs and the history of jobs that ingest-gc has
     * deleted.
     *
     * @return a list that contains only the job's id, or an empty list if no job matches
     * @throws UsageException if several jobs have the external id
     */
    public List<String> byExternalId(String typed) {
        record Match(String id, String namespace, boolean collected) {}
        SafetyChecks.refuseWithFixes(Grants.of(db).lacking(Permission.EXTERNAL_IDS));
        Scope scope = rules.selection().scope();
        List<String> texts = List.of(typed, PastedText.clean(typed));
        Sql present = Sql.of("select j.id, n.id as namespace, false as collected from public.ingest_job j, {owners}"
                        + " where j.\"externalId\" = any({texts}) and {scope} order by 1 limit {limit}")
                .with("owners", HostTables.ownersOfJob())
                .with("scope", scope.owners());
        Sql collected = Sql.of("""
                select distinct job_id as id, namespace_id as namespace, true as collected
                from ingest_gc.collected_job c
                where external_id = any({texts}) and {scope}
                order by 1 limit {limit}""").with("scope", scope.rowsOf(COLLECTED));
        UnaryOperator<Sql> bound = sql -> sql.with("texts", texts).with("limit", MAX_LISTED + 1);
        Map<String, Match> matches = new TreeMap<>();
        bound.apply(collected)
                .list(rules.schema().tablesOrEmpty(db).withProfile(REPORT), Match.class)
                .forEach(job -> matches.put(job.id(), job));
        bound.apply(present).list(db.withProfile(REPORT), Match.class).forEach(job -> matches.put(job.id(), job));
        if (matches.size() > 1) {
            String listed = matches.values().stream()
                    .limit(MAX_LISTED)
                    .map(job -> job.id() + " in namespace " + job.namespace() + (job.collected() ? " (collected)" : ""))
                    .collect(joining(", "));
            throw new UsageException("several jobs have that external id, so specify one by its job id: " + listed
                    + (matches.size() > MAX_LISTED ? ", and more" : ""));
        }
        return List.copyOf(matches.keySet());
    }

    /** Returns the holds in force on a job, its namespace and its organization. */
    public List<Hold> holds(String job, String namespace, @Nullable String organization) {
        return holds(Stream.of(
                new Target(IdKind.JOB.label(), job),
                new Target(IdKind.NAMESPACE.label(), namespace),
                new Target(IdKind.ORGANIZATION.label(), Objects.requireNonNullElse(organization, ""))));
    }

    /**
     * Returns the holds in force on the organizations and namespaces in {@code customers}. A hold is an operator's
     * instruction not to delete jobs. The result also includes holds on individual jobs of those customers, for at most
     * {@link #MAX_HELD_JOBS} jobs.
     */
    public List<Hold> holds(Scope customers) {
        HeldInScope held = new HeldInScope(db, customers);
        return rules.schema().status() == SchemaState.Status.READY
                ? holds(Stream.concat(held.owners().stream(), held.jobs().limit(MAX_HELD_JOBS)))
                : List.of();
    }

    private List<Hold> holds(Stream<Target> targets) {
        return HoldConditions.in(rules.schema()).equals(ON_HOLD) ? new Holds(db).on(targets.toList()) : List.of();
    }

    /**
     * Returns a scope that selects only the organization or namespace with the given id, or empty if the id is unknown.
     */
    public Optional<Scope> owner(String typed) {
        for (IdKind kind : List.of(IdKind.ORGANIZATION, IdKind.NAMESPACE)) {
            if (new ListedIds(db).isKnown(kind, typed)) {
                return Optional.of(new ListedIds(db).resolve(Scope.only(kind, List.of(typed))));
            }
        }
        return Optional.empty();
    }

    public Trace trace(List<String> spellings) {
        return new Trace(
                History.of(db, spellings).stream()
                        .map(CollectedJob::restoredAt)
                        .filter(Objects::nonNull)
                        .max(Comparator.naturalOrder()),
                spellings.stream()
                        .flatMap(id -> DeliveryStatus.of(db, id).stream())
                        .toList());
    }
}
