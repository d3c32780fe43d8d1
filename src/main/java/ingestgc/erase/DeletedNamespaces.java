package ingestgc.erase;

import static ingestgc.db.Tables.KNOWN_OWNER;
import static ingestgc.db.TransactionProfile.BRIEF;
import static org.jooq.impl.DSL.condition;
import static org.jooq.impl.DSL.select;
import static org.jooq.impl.DSL.update;

import ingestgc.db.Chunks;
import ingestgc.db.Database;
import ingestgc.db.ServerTime;
import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import ingestgc.outbox.CancelCause;
import ingestgc.rule.Scope;
import java.time.Duration;
import java.util.List;
import java.util.function.Consumer;
import org.jooq.Condition;

/**
 * Erases the customer data that ingest-gc stores for namespaces that Agentset has deleted. The data is erased only
 * after the namespace has been missing from Agentset's tables for a day. The delay is needed because an existing
 * namespace can appear to be missing while a database backup is being restored.
 *
 * @param beginStep called at the start of each transaction that looks for deleted namespaces or erases data. It must
 *     execute {@link ingestgc.hold.Pause#TAKE_SHARED_LOCK}, so that a command that protects data with a hold waits for
 *     the transaction to end. It may throw an exception to stop the work.
 */
public record DeletedNamespaces(Database db, Consumer<SqlExecutor> beginStep) {
    /**
     * Records which namespaces are missing from Agentset's tables, and erases the customer data of those that have been
     * missing for over a day. Data that an operator has protected with a hold is kept. Later calls skip that data until
     * {@link Expiry#reviewPreserved} marks its namespace to be checked again.
     *
     * @param owners a condition on {@code ingest_gc.owner} that selects the namespaces to check
     */
    public void eraseAmong(Condition owners) {
        Sql find = Sql.of("""
                update ingest_gc.owner set gone_since = case when gone_since is null then now() end
                where {owners} and (not erased or preserved)
                  and (gone_since is null) = not exists (select from public.namespace where id = namespace_id offset 0)
                """)
                .with("owners", owners)
                .then(select(KNOWN_OWNER.NAMESPACE_ID)
                        .from(KNOWN_OWNER)
                        .where(
                                owners,
                                condition(KNOWN_OWNER.ERASED).not(),
                                KNOWN_OWNER.GONE_SINCE.lt(ServerTime.ago(Duration.ofDays(1)))));
        List<String> gone = db.transaction(BRIEF, tx -> {
            beginStep.accept(tx);
            return find.list(tx, String.class);
        });
        Chunks.each(gone.stream(), 1_000, namespaces -> {
            Erasure erasure = new Erasure(db, beginStep, Scope.ALL, CancelCause.NAMESPACE_DELETED, false);
            erasure.erase(erasure.jobsOf(namespaces));
            Sql.of(update(KNOWN_OWNER)
                            .set(KNOWN_OWNER.ERASED, true)
                            .set(KNOWN_OWNER.PRESERVED, Sql.among(KNOWN_OWNER.NAMESPACE_ID, erasure.preservedIn))
                            .where(Sql.among(KNOWN_OWNER.NAMESPACE_ID, namespaces), KNOWN_OWNER.GONE_SINCE.isNotNull()))
                    .run(db);
        });
    }

    /**
     * Returns a statement that deletes unused rows from {@code ingest_gc.owner}, the table of namespaces in which
     * ingest-gc has deleted jobs. A row is unused if its namespace has no entries in the history of deleted jobs and no
     * stored webhook bodies.
     *
     * <p>The statement does not delete a row that a concurrent transaction has started to use. A transaction that
     * deletes jobs also updates the rows of their namespaces, which changes the rows' physical locations
     * ({@code ctid}). The statement identifies rows by {@code ctid}, so it no longer matches the updated rows.
     *
     * @param owners a condition that selects the rows to consider
     */
    public static Sql pruneUnused(Condition owners) {
        return Sql.of("""
                delete from ingest_gc.owner where ctid = any(array(
                    select ctid from ingest_gc.owner where {owners}
                    and not exists (select from ingest_gc.collected_job c
                                    where c.namespace_id = owner.namespace_id offset 0)
                    and not exists (select from ingest_gc.event e
                                    where e.namespace_id = owner.namespace_id and body is not null offset 0)
                    for update skip locked))
                """).with("owners", owners);
    }
}
