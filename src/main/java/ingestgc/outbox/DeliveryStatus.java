package ingestgc.outbox;

import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import java.time.Instant;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The current status of the delivery of one job's webhook to one endpoint.
 *
 * @param httpStatus the HTTP status of the response to the last attempt, or null if there was no response
 * @param taskRun the id of the run that Agentset's task API started to send the webhook, or null if there is none
 */
public record DeliveryStatus(
        String id,
        String endpoint,
        String eventId,
        DeliveryState state,
        int attempts,
        String reason,
        @Nullable Integer httpStatus,
        Instant queuedAt,
        @Nullable Instant lastAttemptAt,
        @Nullable Instant nextAttemptAt,
        @Nullable Instant finishedAt,
        @Nullable String taskRun) {

    public static List<DeliveryStatus> of(SqlExecutor db, String job) {
        return Sql.of("""
                select d.id::text, d.endpoint_id as endpoint, e.id as event_id, d.state, d.attempts,
                       coalesce(d.reason, '') as reason,
                       a.status as http_status, d.created_at as queued_at, a.started_at as last_attempt_at,
                       case d.state when 'pending' then greatest(d.due_at, wait_until, now()) end as next_attempt_at,
                       d.finished_at, d.task_run
                from ingest_gc.event e
                cross join lateral (select * from ingest_gc.delivery where event_id = e.id offset 0) d
                left join lateral (
                    select * from ingest_gc.attempt where (delivery_id, number) = (d.id, d.attempts) offset 0) a on true
                left join lateral (
                    select wait_until from ingest_gc.endpoint where id = d.endpoint_id offset 0) endpoint on true
                where e.job_id = {job} order by d.id
                """).with("job", job).list(db, DeliveryStatus.class);
    }
}
