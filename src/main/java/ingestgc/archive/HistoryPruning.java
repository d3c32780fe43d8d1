package ingestgc.archive;

import static ingestgc.hold.HoldConditions.ON_HOLD;

import ingestgc.db.AdaptiveSteps;
import ingestgc.db.Retention;
import ingestgc.db.Sql;
import ingestgc.webhook.Outbox;
import org.jooq.Condition;

/** The statements by which maintenance drops the history that has expired. */
public final class HistoryPruning {
    private HistoryPruning() {}

    /**
     * A step of {@link AdaptiveSteps#drainOldestFirst}. It keeps the rows that still have copies, or that a hold
     * covers.
     */
    public static Sql collectedJobs(Retention history) {
        return Sql.of("""
                with due as materialized (
                    select row_id, batch_id, namespace_id, due_at as at, restorable_until is not null or {held} as kept
                    from (select *, ctid as row_id, {dueBy} as due_at from ingest_gc.collected where {ended} and {dueBy} >= {from}
                          order by {dueBy} offset {skip} limit {limit}) c),
                pruned as (delete from ingest_gc.collected where ctid = any(array(select row_id from due where not kept))),
                restores as (
                    delete from ingest_gc.restored where ctid = any(array(select found.* from due, lateral (
                        select ctid from ingest_gc.restored
                        where (batch_id, namespace_id) = (due.batch_id, due.namespace_id) offset 0) found where not kept)))
                select at, kept from due
                """)
                .with("held", ON_HOLD.collected())
                .with("dueBy", history.expiryOrder("at"))
                .with("ended", history.hasExpired("at"));
    }

    /**
     * Drops those of these rows of {@code ingest_gc.owner} that nothing refers to. A batch rewrites the rows of its
     * namespaces, so deleting by ctid spares a row that came into use meanwhile.
     */
    public static Sql unusedOwners(Condition owners) {
        return Sql.of("""
                delete from ingest_gc.owner where ctid = any(array(
                    select ctid from ingest_gc.owner where {owners}
                    and not exists (select from ingest_gc.collected c where c.namespace_id = owner.namespace_id offset 0)
                    and not {hasWebhooks}
                    for update skip locked))
                """).with("owners", owners).with("hasWebhooks", Outbox.NAMESPACE_HAS_BODIES);
    }
}
