package ingestgc.archive;

import static ingestgc.db.ServerTime.NOW;
import static ingestgc.db.Tables.COLLECTED;
import static ingestgc.db.Tables.KNOWN_OWNER;
import static ingestgc.hold.HoldConditions.ON_HOLD;
import static org.jooq.impl.DSL.select;
import static org.jooq.impl.DSL.update;

import ingestgc.db.AdaptiveSteps;
import ingestgc.db.Chunks;
import ingestgc.db.ServerTime;
import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import ingestgc.time.Deadline;
import ingestgc.webhook.Outbox;
import java.util.List;
import java.util.stream.Stream;
import org.jooq.Condition;

/** Erases customers' content when a copy's window is over, and when its owner is gone, except what a hold covers. */
public record ScheduledErasure(SqlExecutor db, Deadline deadline) {
    /**
     * Erases the copies whose undo window has ended. Each step takes whole batches, which take no longer to erase than
     * they took to write.
     */
    public void expiredCopies() {
        Sql step = Sql.of("""
                with expired as materialized (
                    select batch_id, namespace_id, job_ids, restorable_until as at, {ownerHeld} as owner_held, {held} as kept
                    from (select * from ingest_gc.collected where restorable_until between {from} and now()
                          order by restorable_until offset {skip} limit {limit}) c),
                copies as (
                    delete from ingest_gc.copy where ctid = any(array(
                        select found.* from expired, lateral (
                            select ctid from ingest_gc.copy where job_id = any(job_ids) and batch_id = expired.batch_id
                            and not {jobHeld} offset 0) found
                        where not owner_held))),
                erased as (
                    update ingest_gc.collected set restorable_until = null, columns = null where ctid = any(array(
                        select found.* from expired, lateral (
                            select ctid from ingest_gc.collected
                            where (batch_id, namespace_id) = (expired.batch_id, expired.namespace_id) offset 0) found
                        where not kept)))
                select at, kept from expired
                """)
                .with("ownerHeld", ON_HOLD.ownerOf("c"))
                .with("held", ON_HOLD.collected())
                .with("jobHeld", ON_HOLD.job("job_id collate \"default\""));
        AdaptiveSteps.ofAtMost(100).drainOldestFirst(db, step, deadline);
    }

    /** For how many seconds the oldest copy that no hold covers has outlived its window. */
    public static long overdueSeconds(SqlExecutor db) {
        return Sql.of(select(ServerTime.secondsSince(COLLECTED.RESTORABLE_UNTIL))
                        .from(COLLECTED)
                        .where(
                                COLLECTED.RESTORABLE_UNTIL.le(NOW),
                                ON_HOLD.collected().not())
                        .orderBy(COLLECTED.RESTORABLE_UNTIL)
                        .limit(1))
                .first(db, Long.class)
                .orElse(0L);
    }

    /**
     * Erases the records of those of these namespaces that Agentset deleted over a day ago. It waits a day because a
     * database restore empties Agentset's tables for a while.
     */
    public void deletedNamespaces(Condition owners) {
        List<String> gone = Sql.of("""
                update ingest_gc.owner set gone_since = case when gone_since is null then now() end
                where {owners} and not erased
                  and (gone_since is null) = not exists (select from public.namespace where id = namespace_id offset 0);
                select namespace_id from ingest_gc.owner where {owners} and not erased and gone_since < now() - interval '1 day'
                """).with("owners", owners).list(db, String.class);
        Chunks.each(gone.stream(), 1_000, this::erase);
    }

    /**
     * Their copies' windows end now, and {@link #expiredCopies} does the rest. Each step leaves out the namespaces in
     * which a hold covers any record, so that a hold takes effect between two steps too.
     */
    private void erase(List<String> namespaces) {
        Sql unheld = Sql.of("""
                array(select namespace_id from ingest_gc.owner where namespace_id = any({namespaces}) and not {ownerHeld} and not exists (
                    select from ingest_gc.collected c where c.namespace_id = owner.namespace_id and {held} offset 0))
                """)
                .with("namespaces", namespaces)
                .with("ownerHeld", ON_HOLD.ownerOf("owner"))
                .with("held", ON_HOLD.collected());
        Sql endUndoWindows = Sql.of("""
                update ingest_gc.collected
                set external_ids = null, restorable_until = case when restorable_until is not null then now() end
                where ctid = any(array(select ctid from ingest_gc.collected
                                       where namespace_id = any({ids}) and external_ids is not null limit {limit}))
                """).with("ids", unheld);
        List<String> unheldBefore =
                Sql.of("select unnest({ids})").with("ids", unheld).list(db, String.class);
        if (Stream.concat(Stream.of(endUndoWindows), Outbox.withdrawNamespaces(unheld).stream())
                .allMatch(step -> AdaptiveSteps.ofAtMost(2_000).drain(db, step, deadline))) {
            // Only those that were free of holds before the first step and after the last.
            Condition stillUnheld =
                    Sql.of("namespace_id = any({ids})").with("ids", unheld).asCondition();
            Sql.of(update(KNOWN_OWNER)
                            .set(KNOWN_OWNER.ERASED, true)
                            .where(stillUnheld, Sql.among(KNOWN_OWNER.NAMESPACE_ID, unheldBefore)))
                    .run(db);
        }
    }
}
