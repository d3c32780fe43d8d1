package ingestgc.archive;

import static ingestgc.db.ServerTime.NOW;
import static ingestgc.db.Tables.COLLECTED;
import static ingestgc.hold.HoldConditions.ON_HOLD;
import static org.jooq.impl.DSL.select;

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
     * Their copies' windows end now, and {@link #expiredCopies} does the rest. Each step checks the holds again, so a hold
     * takes effect between two steps too. A namespace counts as erased only when no hold has kept anything of it.
     */
    private void erase(List<String> namespaces) {
        Sql unheld = Sql.of(
                        "array(select namespace_id from ingest_gc.owner where namespace_id = any({namespaces}) and not {held})")
                .with("namespaces", namespaces)
                .with("held", ON_HOLD.ownerOf("owner"));
        Sql endUndoWindows = Sql.of("""
                update ingest_gc.collected c
                set restorable_until = case when restorable_until is not null then least(restorable_until, now()) end,
                    external_ids = case when {anyHeld} then array(
                      select case when {jobHeld} then external_id end
                      from unnest(job_ids, external_ids) with ordinality jobs (job, external_id, position) order by position) end
                where ctid = any(array(
                  select ctid from ingest_gc.collected c where namespace_id = any({ids}) and external_ids is not null
                    and (not {anyHeld} or restorable_until > now() or exists (
                      select from unnest(job_ids, external_ids) jobs (job, external_id) where external_id is not null and not {jobHeld}))
                  limit {limit}))
                """)
                .with("ids", unheld)
                .with("anyHeld", ON_HOLD.job("any(c.job_ids)"))
                .with("jobHeld", ON_HOLD.job("job"));
        Stream.concat(Stream.of(endUndoWindows), Outbox.withdrawNamespaces(unheld).stream())
                .forEach(step -> AdaptiveSteps.ofAtMost(2_000).drain(db, step, deadline));
        Sql.of("""
                update ingest_gc.owner set erased = true where namespace_id = any({namespaces}) and not {hasWebhooks}
                  and not exists (select from ingest_gc.collected c
                                  where c.namespace_id = owner.namespace_id and external_ids is not null offset 0)
                """)
                .with("namespaces", namespaces)
                .with("hasWebhooks", Outbox.NAMESPACE_HAS_BODIES)
                .run(db);
    }
}
