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
 * Erases the records of the namespaces that Agentset deleted over a day ago. It waits a day because a database restore
 * empties Agentset's tables for a while.
 *
 * @param beginStep takes the lock that {@code hold} waits for, and throws if the work is to stop
 */
public record DeletedNamespaces(Database db, Consumer<SqlExecutor> beginStep) {
    /**
     * Notes which of these rows of {@code ingest_gc.owner} have lost their namespace, and erases the records of those
     * that lost it a day ago. What a hold keeps is not looked at again until {@link Expiry#reviewPreserved} has seen
     * the holds change.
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
     * Drops those of these rows of {@code ingest_gc.owner} that nothing refers to. A batch rewrites the rows of its
     * namespaces, so deleting by ctid spares a row that came into use meanwhile.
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
