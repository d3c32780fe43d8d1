package ingestgc.archive;

import static ingestgc.db.Tables.KNOWN_OWNER;
import static ingestgc.host.HostTables.NAMESPACE;

import ingestgc.db.Chunks;
import ingestgc.db.Database;
import ingestgc.db.Sql;
import ingestgc.db.Steps;
import ingestgc.db.Windows;
import ingestgc.host.Safety;
import ingestgc.time.Deadline;
import ingestgc.webhook.Outbox;
import java.util.List;

/** Ends what we hold of customers' content: when a copy's window is over, and when its owner is gone. */
public record Erasure(Database db, Deadline deadline) {
    /** A step is of whole batches, which take no longer to erase than they took to write. */
    public void expiredCopies() {
        Steps.ofAtMost(100).drain(db, Sql.of("""
                with expired as (
                    select batch_id, namespace_id, job_ids from ingest_gc.collected where restorable_until <= now()
                    order by restorable_until limit {most}),
                copies as (
                    delete from ingest_gc.copy where ctid = any(array(
                        select found.* from expired, lateral (
                            select ctid from ingest_gc.copy where job_id = any(job_ids) and batch_id = expired.batch_id offset 0) found)))
                update ingest_gc.collected set restorable_until = null, columns = null where ctid = any(array(
                    select found.* from expired, lateral (
                        select ctid from ingest_gc.collected
                        where (batch_id, namespace_id) = (expired.batch_id, expired.namespace_id) offset 0) found))
                """), deadline);
    }

    /** An organization takes its namespaces with it. A day, because a restore empties the host's tables for a while. */
    public void goneOwners() {
        Safety.requireVisible(db, NAMESPACE);
        Sql look = Sql.of("""
                update ingest_gc.owner set gone_since = case when gone_since is null then now() end
                where {window} and not erased
                  and (gone_since is null) = not exists (select from public.namespace where id = namespace_id offset 0)
                """);
        Sql gone = Sql.of(
                "select namespace_id from ingest_gc.owner where {window} and not erased and gone_since < now() - interval '1 day'");
        // The walk is one probe for each namespace. Only the erasing is cut off, so no part of the table is starved.
        new Windows(db, KNOWN_OWNER, KNOWN_OWNER.namespaceId, Windows.START)
                .forEach(deadline.untilCancelled(), window -> {
                    look.with("window", window.holds(KNOWN_OWNER.namespaceId)).run(db);
                    Chunks.each(
                            gone.with("window", window.holds(KNOWN_OWNER.namespaceId)).list(db, String.class).stream(),
                            1_000,
                            this::erase);
                });
    }

    /** Their copies' windows end now, and {@link #expiredCopies} does the rest. */
    private void erase(List<String> namespaces) {
        List<Sql> steps = List.of(
                Sql.of("""
                        update ingest_gc.collected
                        set external_ids = null, restorable_until = case when restorable_until is not null then now() end
                        where ctid = any(array(select ctid from ingest_gc.collected
                                               where namespace_id = any({ids}) and external_ids is not null limit {most}))
                        """),
                Sql.of(
                        "delete from ingest_gc.owed where id = any(array(select id from ingest_gc.owed where namespace_id = any({ids}) limit {most}))"),
                Outbox.withdraw(
                        Sql.of("namespace_id = any({ids}) and body is not null").with("ids", namespaces),
                        "its namespace was deleted"));
        if (steps.stream().allMatch(step -> Steps.ofAtMost(2_000).drain(db, step.with("ids", namespaces), deadline))) {
            Sql.of("update ingest_gc.owner set erased = true where namespace_id = any({ids})")
                    .with("ids", namespaces)
                    .run(db);
        }
    }
}
