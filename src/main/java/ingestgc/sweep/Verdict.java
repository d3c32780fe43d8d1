package ingestgc.sweep;

import static ingestgc.host.Host.JOB;
import static ingestgc.host.Host.OWNERS;

import ingestgc.db.Database;
import ingestgc.db.Migrations;
import ingestgc.db.Mode;
import ingestgc.db.Transaction;
import ingestgc.host.Host;
import ingestgc.host.Ids;
import ingestgc.rule.Eligibility;
import ingestgc.webhook.Outbox;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jooq.Condition;
import org.jooq.impl.DSL;

/** What the sweep's own rule says of one job, or what its history does. */
public sealed interface Verdict {
    /**
     * The job exists. It is collectable if there is no reason to keep it.
     *
     * @param graceEnds absent while its status is not a finished one
     */
    record Present(String id, String status, String namespace, List<String> reasons, Optional<Instant> graceEnds)
            implements Verdict {}

    record Collected(String id, String namespace, Instant at, String run, List<Outbox.Fate> webhooks)
            implements Verdict {}

    /** No such job. The history was not read if there is none, or if this role may not. */
    record Unknown(boolean historyRead) implements Verdict {}

    static Verdict on(String typed, Database db, Eligibility rule) {
        boolean history = Migrations.isReadable(db);
        List<Verdict> found = new ArrayList<>();
        List<String> spellings = Ids.JOB.spellings(typed);
        spellings.forEach(id -> found.addAll(db.transaction(Mode.BRIEF, tx -> present(tx, id, rule))));
        for (String id : spellings) {
            if (found.isEmpty() && history) {
                found.addAll(db.transaction(Mode.REPORT, tx -> collected(tx, id)));
            }
        }
        return found.isEmpty() ? new Unknown(history) : found.get(0);
    }

    private static List<Present> present(Transaction tx, String id, Eligibility rule) {
        Map<String, Condition> parts = rule.parts();
        String sql = Host.sql(
                """
                select j.status, n.id as namespace, j."updatedAt" at time zone 'UTC' as updated,
                       array_remove(array[{0}], null) as reasons
                from {1} join {2} on n.id = j."namespaceId" where j.id = ?
                """,
                DSL.list(parts.entrySet().stream()
                        .map(part -> DSL.when(DSL.not(part.getValue()), DSL.inline(part.getKey())))
                        .toList()),
                JOB,
                OWNERS);
        return tx.list(
                sql,
                row -> new Present(
                        id,
                        row.text("status"),
                        row.text("namespace"),
                        row.texts("reasons"),
                        Optional.ofNullable(rule.selection().grace().byStatus().get(row.text("status")))
                                .map(row.time("updated").orElseThrow()::plus)),
                id);
    }

    /** An index on the ids would slow every deletion for the sake of a rare question, so this reads the batches. */
    private static List<Collected> collected(Transaction tx, String id) {
        List<Outbox.Fate> webhooks = Outbox.fates(tx, id);
        return tx.list(
                """
                select namespace_id, at, run_id from ingest_gc.batch
                where ? = any(job_ids) order by at desc limit 1
                """,
                row -> new Collected(
                        id, row.text("namespace_id"), row.time("at").orElseThrow(), row.text("run_id"), webhooks),
                id);
    }
}
