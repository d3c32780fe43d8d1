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
 * Erases the customer data that ingest-gc stores for namespaces that Agentset has deleted. A namespace can appear to be
 * deleted while a database backup is being restored. The data is therefore erased only after the namespace has been
 * missing for a day.
 *
 * @param beginStep a callback that runs at the start of each transaction that finds deleted namespaces or erases data.
 *     The callback must execute {@link ingestgc.hold.Pause#TAKE_SHARED_LOCK}. That lock makes the {@code hold} command,
 *     which protects data from erasure, wait until the transaction ends. The callback may throw an exception to stop
 *     the work.
 */
public record DeletedNamespaces(Database db, Consumer<SqlExecutor> beginStep) {
    /**
     * Erases the customer data of namespaces that Agentset deleted more than a day ago. The day starts when this method
     * first notices that a namespace no longer exists.
     *
     * <p>An operator can protect data from erasure by placing a hold. This method keeps such data, and skips its
     * namespace in later calls. {@link Expiry#reviewPreserved} makes the namespace eligible again.
     *
     * @param owners a condition that selects the namespaces to check. It applies to the table {@code ingest_gc.owner},
     *     which lists the namespaces in which ingest-gc has deleted jobs.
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
     * Returns a statement that deletes unused rows from {@code ingest_gc.owner}. That table lists the namespaces in
     * which ingest-gc has deleted jobs. A row is unused if its namespace has no entries in the history of deleted jobs
     * and no stored webhook bodies. The statement is safe to execute while jobs are being deleted.
     *
     * @param owners a condition that selects the rows to consider
     */
    public static Sql pruneUnused(Condition owners) {
        // Another transaction may start to use a row after the subquery has read the row's physical location (ctid).
        // That transaction updates the row, which gives the row a new ctid. The DELETE looks for the old ctid, and so
        // leaves the row alone.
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
