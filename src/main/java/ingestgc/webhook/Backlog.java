package ingestgc.webhook;

import com.fasterxml.jackson.annotation.JsonIgnore;
import ingestgc.db.Session;
import ingestgc.db.Sql;

/** The deliveries that still wait for something. */
public record Backlog(long pending, long parked, @JsonIgnore long oldestPendingSeconds) {
    public static final Backlog EMPTY = new Backlog(0, 0, 0);

    public static Backlog count(Session tx) {
        return Sql.of("""
                select count(*) as pending, extract(epoch from now() - min(created_at))::bigint as oldest_pending_seconds,
                       (select count(*) from ingest_gc.delivery where state = 'parked') as parked
                from ingest_gc.delivery where state = 'pending'
                """).one(tx, Backlog.class);
    }
}
