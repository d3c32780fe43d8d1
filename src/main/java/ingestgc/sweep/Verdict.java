package ingestgc.sweep;

import com.fasterxml.jackson.annotation.JsonIgnore;
import com.fasterxml.jackson.annotation.JsonProperty;
import ingestgc.db.Database;
import ingestgc.db.Limits;
import ingestgc.db.Migrations;
import ingestgc.db.Sql;
import ingestgc.db.Transaction;
import ingestgc.host.Ids;
import ingestgc.rule.Rules;
import ingestgc.webhook.Fate;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** What the sweep's own rules say of one job, or what its history does. */
public sealed interface Verdict {
    @JsonProperty
    String verdict();

    /** The reasons of the rules that keep it. */
    @JsonProperty
    default List<String> reasons() {
        return List.of();
    }

    /** The job exists. Its grace has no end while its status is not a finished one. */
    record Present(
            String id,
            String status,
            String namespaceId,
            List<String> reasons,
            @Nullable Instant graceEndsAt) implements Verdict {
        @Override
        public String verdict() {
            return reasons.isEmpty() ? "collectable" : "kept";
        }
    }

    record Collected(
            String verdict, String id, String namespaceId, Instant collectedAt, UUID runId, List<Fate> webhooks)
            implements Verdict {}

    /** No such job. The history was not read if there is none, or if this role may not. */
    record Unknown(String verdict, @JsonIgnore boolean historyRead) implements Verdict {}

    static Verdict on(String typed, Database db, Rules rules) {
        boolean history = Migrations.isReadable(db);
        List<Verdict> found = new ArrayList<>();
        List<String> spellings = Ids.JOB.spellings(typed);
        spellings.forEach(id -> found.addAll(present(db, id, rules)));
        for (String id : spellings) {
            if (found.isEmpty() && history) {
                db.transaction(Limits.REPORT, tx -> collected(tx, id)).ifPresent(found::add);
            }
        }
        return found.isEmpty() ? new Unknown("unknown", history) : found.get(0);
    }

    private static List<Present> present(Database db, String id, Rules rules) {
        Map<String, Duration> graces = rules.selection().grace().byStatus();
        return Sql.of("""
                select j.id, j.status::text, n.id as namespace_id, {reasons} as reasons,
                       (j."updatedAt" + ({graces}::interval[])[array_position({statuses}, j.status::text)])
                           at time zone 'UTC' as grace_ends_at
                from public.ingest_job j join public.namespace n on n.id = j."namespaceId"
                join public.organization o on o.id = n."organizationId"
                where j.id = {id}
                """)
                .with("reasons", rules.reasons())
                .with("statuses", graces.keySet())
                .with("graces", graces.values())
                .with("id", id)
                .list(db, Present.class);
    }

    /** An index on the ids would slow every deletion for the sake of a rare question, so this reads the batches. */
    private static Optional<Collected> collected(Transaction tx, String id) {
        record Removal(String namespaceId, Instant at, UUID runId) {}
        return Sql.of("""
                select namespace_id, at, run_id from ingest_gc.batch where {id} = any(job_ids) order by at desc limit 1
                """)
                .with("id", id)
                .first(tx, Removal.class)
                .map(batch -> new Collected(
                        "collected", id, batch.namespaceId(), batch.at(), batch.runId(), Fate.of(tx, id)));
    }
}
