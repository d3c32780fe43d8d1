package ingestgc.host;

import static org.jooq.impl.DSL.inline;

import ingestgc.db.DatabaseException;
import ingestgc.db.Fault;
import ingestgc.db.Limits;
import ingestgc.db.Pause;
import ingestgc.db.Sql;
import ingestgc.db.Transaction;
import java.time.Duration;
import java.util.List;
import java.util.UUID;
import org.jooq.impl.DSL;

/**
 * How a transaction on the host's jobs comes by its locks. The host takes them in more than one order, so we never
 * wait while we hold one: no wait of ours can then be part of a deadlock.
 */
public enum Approach {
    /** Takes the counters last, if they are free. */
    USUAL(Limits.BATCH),
    /** The same, for part of a batch that timed out. */
    HASTILY(Limits.HASTY),
    /** The same, with time for a slow job. */
    SLOWLY(Limits.SLOW),
    /** Queues for the namespace before anything else. */
    NAMESPACE_FIRST(Limits.PATIENT),
    ORGANIZATION_FIRST(Limits.PATIENT);

    /**
     * Takes the table locks that the change will need, or fails at once; the cascade would ask for the one on document
     * only after the DELETE. They keep the schema as it is until the commit. LOCK TABLE needs privileges that we lack,
     * but parsing a statement takes the same locks. That statement is dropped at once, and never run.
     */
    private static final String TABLES = """
            set constraints all immediate;
            set local lock_timeout = 1;
            prepare {name} as
                with n as (delete from public.namespace where false), o as (delete from public.organization where false),
                     d as (delete from public.document where false), j as (delete from public.ingest_job where false)
                select from public."Webhook", public."NamespaceWebhook";
            deallocate {name};
            set local lock_timeout = 200
            """;

    final Limits limits;

    Approach(Limits limits) {
        this.limits = limits;
    }

    /** Begins the transaction, and returns what must travel ahead of its first statement. */
    Sql open(Transaction tx, UUID batch, List<Candidate> jobs, Duration timeLeft) {
        Sql tables = Sql.of(TABLES).with("name", DSL.name(batch.toString()));
        if (this == SLOWLY && timeLeft.toSeconds() < 8) {
            // It must not outlast the run by more than any other statement.
            tables = tables.then(Sql.of("set local statement_timeout = {millis}")
                    .with("millis", inline(timeLeft.toMillis() + 2_000)));
        }
        if (limits != Limits.PATIENT) {
            return Pause.JOIN.then(tables);
        }
        Candidate job = jobs.get(0);
        Sql namespace = Sql.of("select 1 from public.namespace where id = {id} for no key update")
                .with("id", job.namespace());
        Sql organization = Sql.of("select 1 from public.organization where id = {id} for no key update")
                .with("id", job.organization());
        try {
            Pause.JOIN.then(this == NAMESPACE_FIRST ? namespace : organization).run(tx);
        } catch (DatabaseException e) {
            throw e.fault() == Fault.CONTENTION || e.fault() == Fault.TIMEOUT
                    ? new Counters.Held(List.of(), Duration.ZERO)
                    : e;
        }
        return tables.then(
                Sql.of("{other} skip locked").with("other", this == NAMESPACE_FIRST ? organization : namespace));
    }
}
