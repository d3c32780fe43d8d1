package ingestgc.inspect;

import static ingestgc.db.Tables.COLLECTED;
import static ingestgc.db.TransactionProfile.REPORT;
import static java.util.stream.Collectors.joining;

import ingestgc.archive.History;
import ingestgc.db.Database;
import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import ingestgc.host.HostTables;
import ingestgc.host.IdKind;
import ingestgc.input.PastedText;
import ingestgc.input.UsageException;
import ingestgc.rule.Rules;
import ingestgc.rule.Scope;
import ingestgc.safety.Grants;
import ingestgc.safety.Permission;
import ingestgc.safety.SafetyChecks;
import ingestgc.webhook.DeliveryStatus;
import ingestgc.webhook.Outbox;
import java.time.Instant;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.function.BiFunction;
import java.util.stream.Stream;

/** Finds a job by what a customer quotes, and what our records have of it. A missing privilege is a refusal. */
public record JobLookup(Database db, Rules rules) {
    /** So many jobs with one external id are listed. */
    private static final int MAX_LISTED = 20;

    /** When the job last came back, and its webhooks. */
    public record Trace(Optional<Instant> restoredAt, List<DeliveryStatus> webhooks) {}

    /** The ids that a job's or an event's id may mean. */
    public List<String> byId(String typed) {
        Optional<String> ofEvent =
                typed.startsWith("evt_") ? Outbox.jobOf(rules.schema().open(db), typed) : Optional.empty();
        return ofEvent.map(List::of).orElse(IdKind.JOB.spellings(typed));
    }

    /** The one job, in Agentset or in the history, that has this external id, or none. */
    public List<String> byExternalId(String typed) {
        record Match(String id, String namespace) {}
        SafetyChecks.refuseWithFixes(new Grants(db).lacking(Permission.EXTERNAL_IDS));
        Scope scope = rules.selection().scope();
        List<String> texts = List.of(typed, PastedText.clean(typed));
        Sql present = Sql.of(
                        "select j.id, n.id as namespace from public.ingest_job j, {owners} where j.\"externalId\" = any({texts}) and {scope} order by 1 limit {limit}")
                .with("owners", HostTables.ownersOfJob())
                .with("scope", scope.owners());
        Sql collected = Sql.of("""
                select distinct id, namespace_id as namespace from ingest_gc.collected c, unnest(job_ids, external_ids) job (id, external_id)
                where external_ids && {texts} and external_id = any({texts}) and {scope} order by 1 limit {limit}""").with("scope", scope.rowsOf(COLLECTED));
        BiFunction<Sql, Database, Stream<Match>> search = (sql, tables) ->
                sql.with("texts", texts).with("limit", MAX_LISTED + 1).list(tables.under(REPORT), Match.class).stream();
        List<Match> matches = Stream.concat(
                        search.apply(collected, rules.schema().open(db)), search.apply(present, db))
                .distinct()
                .sorted(Comparator.comparing(Match::id))
                .toList();
        if (matches.size() > 1) {
            throw new UsageException("several jobs have that external id, so give a job's id or --namespace: "
                    + matches.stream()
                            .limit(MAX_LISTED)
                            .map(job -> job.id() + " in namespace " + job.namespace())
                            .collect(joining(", "))
                    + (matches.size() > MAX_LISTED ? ", and more" : ""));
        }
        return matches.stream().map(Match::id).toList();
    }

    public Trace trace(List<String> spellings) {
        SqlExecutor session = db.under(REPORT);
        return new Trace(
                History.lastRestored(session, spellings),
                spellings.stream()
                        .flatMap(id -> DeliveryStatus.of(session, id).stream())
                        .toList());
    }
}
