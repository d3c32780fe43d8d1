package ingestgc.inspect;

import static ingestgc.db.Tables.COLLECTED;
import static java.util.stream.Collectors.joining;

import ingestgc.archive.History;
import ingestgc.db.Database;
import ingestgc.db.Session;
import ingestgc.db.Sql;
import ingestgc.db.TransactionProfile;
import ingestgc.host.HostTables;
import ingestgc.host.IdKind;
import ingestgc.input.Pasted;
import ingestgc.input.UsageException;
import ingestgc.rule.Rules;
import ingestgc.rule.Scope;
import ingestgc.safety.Grants;
import ingestgc.safety.Permission;
import ingestgc.safety.SafetyChecks;
import ingestgc.webhook.DeliveryStatus;
import ingestgc.webhook.Outbox;
import java.time.Instant;
import java.util.List;
import java.util.Optional;

/** Finds a job by what a customer quotes, and what our records have of it. A missing privilege is a refusal. */
public record JobLookup(Database db, Rules rules) {
    /** So many jobs with one external id are listed. */
    private static final int LISTED = 20;

    /** When the job last came back, and its webhooks. */
    public record Trace(Optional<Instant> restoredAt, List<DeliveryStatus> webhooks) {}

    /** The ids that a job's or an event's id may mean. */
    public List<String> byId(String typed) {
        Optional<String> ofEvent = typed.startsWith("evt_") && rules.schema().requireReadableIfPresent()
                ? Outbox.jobOf(db, typed)
                : Optional.empty();
        return ofEvent.map(List::of).orElse(IdKind.JOB.spellings(typed));
    }

    /** The one job, in Agentset or in the history, that has this external id, or none. */
    public List<String> byExternalId(String typed) {
        record Match(String id, String namespace) {}
        SafetyChecks.refuseWithFixes(new Grants(db).lacking(Permission.EXTERNAL_IDS));
        Scope scope = rules.selection().scope();
        Sql collected = Sql.of("""
                union select id, namespace_id from ingest_gc.collected c, unnest(job_ids, external_ids) job (id, external_id)
                where external_ids && {texts} and external_id = any({texts}) and {ownScope}""");
        List<String> texts = List.of(typed, Pasted.clean(typed));
        List<Match> matches = Sql.of("""
                select j.id, n.id as namespace from public.ingest_job j, {owners} where j."externalId" = any({texts}) and {scope}
                {collected} order by 1 limit {most}""")
                .with("owners", HostTables.ownersOf("j.\"namespaceId\""))
                .with("texts", texts)
                .with("scope", scope.owners())
                .with(
                        "collected",
                        rules.schema().requireReadableIfPresent()
                                ? collected.with("texts", texts).with("ownScope", scope.rowsOf(COLLECTED))
                                : Sql.NOTHING)
                .with("most", LISTED + 1)
                .list(db.under(TransactionProfile.REPORT), Match.class);
        if (matches.size() > 1) {
            throw new UsageException("several jobs have that external id, so give a job's id or --namespace: "
                    + matches.stream()
                            .limit(LISTED)
                            .map(job -> job.id() + " in namespace " + job.namespace())
                            .collect(joining(", "))
                    + (matches.size() > LISTED ? ", and more" : ""));
        }
        return matches.stream().map(Match::id).toList();
    }

    public Trace trace(List<String> spellings) {
        Session session = db.under(TransactionProfile.REPORT);
        return new Trace(
                History.lastRestored(session, spellings),
                spellings.stream()
                        .flatMap(id -> DeliveryStatus.of(session, id).stream())
                        .toList());
    }
}
