package ingestgc.webhook;

import ingestgc.db.Sql;
import ingestgc.db.Transaction;
import java.util.List;

/** What became of one job's webhook at one endpoint. */
public record Fate(String id, String endpoint, DeliveryState state, int attempts, String reason) {
    public static List<Fate> of(Transaction tx, String job) {
        return Sql.of("""
                select d.id::text, d.endpoint_id as endpoint, d.state, d.attempts, coalesce(d.reason, '') as reason
                from ingest_gc.event e join ingest_gc.delivery d on d.event_id = e.id
                where e.job_id = {job} order by d.id
                """).with("job", job).list(tx, Fate.class);
    }
}
