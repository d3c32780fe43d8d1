package ingestgc.webhook;

import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import java.time.Instant;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What became of one job's webhook at one endpoint.
 *
 * @param id empty until a dispatcher has made the delivery and its event
 * @param httpStatus the answer to its last attempt, if there was one
 * @param taskRun the run that Agentset's task API started for it
 */
public record DeliveryStatus(
        String id,
        String endpoint,
        @Nullable String eventId,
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
                (select d.id::text, d.endpoint_id as endpoint, e.id as event_id, d.state, d.attempts, coalesce(d.reason, '') as reason,
                        a.status as http_status, d.created_at as queued_at, a.started_at as last_attempt_at,
                        case d.state when 'pending' then greatest(d.due_at, paused_until, now()) end as next_attempt_at,
                        d.finished_at, d.task_run
                 from ingest_gc.event e join ingest_gc.delivery d on d.event_id = e.id
                      left join ingest_gc.attempt a on (a.delivery_id, a.number) = (d.id, d.attempts)
                      left join ingest_gc.endpoint on endpoint.id = d.endpoint_id
                 where e.job_id = {job} order by d.id)
                union all
                select '', unnest(endpoints), null, 'pending', 0, '', null, deleted_at, null, now(), null, null
                from ingest_gc.owed where job_id collate "C" = {job}
                """).with("job", job).list(db, DeliveryStatus.class);
    }
}
