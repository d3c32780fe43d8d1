package ingestgc.webhook;

import ingestgc.db.Session;
import ingestgc.db.Sql;
import java.util.List;

/** What became of one job's webhook at one endpoint. Its id is empty until a sender has made the delivery. */
public record Fate(String id, String endpoint, DeliveryState state, int attempts, String reason) {
    public static List<Fate> of(Session db, String job) {
        return Sql.of("""
                (select d.id::text, d.endpoint_id as endpoint, d.state, d.attempts, coalesce(d.reason, '') as reason
                 from ingest_gc.event e join ingest_gc.delivery d on d.event_id = e.id where e.job_id = {job} order by d.id)
                union all
                select '', unnest(endpoints), 'pending', 0, '' from ingest_gc.owed where job_id collate "C" = {job}
                """).with("job", job).list(db, Fate.class);
    }
}
