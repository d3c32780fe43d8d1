package ingestgc.outbox;

import com.fasterxml.jackson.annotation.JsonIgnore;
import ingestgc.db.DatabaseException;
import ingestgc.db.ErrorKind;
import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import java.util.Optional;
import org.slf4j.LoggerFactory;

/**
 * The numbers of unsent webhook deliveries, and the age of the oldest pending delivery.
 *
 * @param pending the number of deliveries that are waiting for their next attempt
 * @param parked the number of deliveries that are no longer retried automatically
 */
public record WebhookBacklog(
        long pending, long parked, @JsonIgnore long oldestPendingSeconds) {

    /**
     * Counts the unsent webhook deliveries. Returns empty if there are too many to count within the statement timeout.
     */
    public static Optional<WebhookBacklog> count(SqlExecutor db) {
        try {
            return Optional.of(Sql.of("""
                    select count(*) as pending,
                           greatest(0, extract(epoch from now() - min(created_at)))::bigint
                               as oldest_pending_seconds,
                           (select count(*) from ingest_gc.delivery where state = 'parked') as parked
                    from ingest_gc.delivery where state = 'pending'
                    """).first(db, WebhookBacklog.class).orElse(new WebhookBacklog(0, 0, 0)));
        } catch (DatabaseException e) {
            if (e.kind() != ErrorKind.TIMEOUT) {
                throw e;
            }
            LoggerFactory.getLogger(WebhookBacklog.class)
                    .warn("counting the pending and parked webhooks timed out;"
                            + " `ingest-gc status` counts them with a longer timeout");
            return Optional.empty();
        }
    }
}
