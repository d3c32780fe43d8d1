package ingestgc.outbox;

import static org.jooq.impl.DSL.inline;

import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import java.time.Instant;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import org.jooq.Condition;
import org.jspecify.annotations.Nullable;

/**
 * A webhook delivery that is due to be sent. The current transaction has locked the delivery's row, but has not read
 * the webhook's body.
 *
 * @param attempts the total number of attempts so far
 * @param attemptsUsed how many of those attempts count towards {@code webhook-max-attempts}
 * @param abandoned whether the most recent attempt ran out of time before its result was stored
 * @param bytes the total size of the body, the URL and the secret, or null if the body was erased
 */
record DueDelivery(
        long id,
        String endpoint,
        String event,
        int generation,
        int attempts,
        int attemptsUsed,
        boolean abandoned,
        @Nullable String reason,
        Instant dueAt,
        @Nullable Integer bytes) {

    /**
     * The maximum number of rows to read when looking for an endpoint's most recently created delivery. The query reads
     * the deliveries that became due last, and picks the one with the highest id.
     */
    private static final int NEWEST_AMONG = 1_000;

    /**
     * The query that locks and returns the webhook deliveries to send next. The {@code wanted} placeholder has one row
     * for each endpoint. That row asks either for the endpoint's oldest due deliveries, or for only its newest (see
     * {@link Wanted}).
     *
     * <p>"Newest" means the highest id. The due time cannot show which delivery is newest, because every failed attempt
     * postpones it.
     */
    private static final String LOCK = """
            select d.id, wanted.endpoint, event_id as event, generation, attempts,
                   attempts - uncounted_attempts as attempts_used, claim is not null as abandoned, reason, due_at,
                   (select octet_length(body) from ingest_gc.event where id = event_id)
                       + coalesce((select octet_length(url) + octet_length(secret)
                                   from public."Webhook" where id = wanted.endpoint), 0) as bytes
            from {wanted} wanted, lateral (
                select * from (
                    {due} and not wanted.newest order by due_at limit wanted.count for update skip locked) oldest
                union all
                (select * from (
                     {due} and wanted.newest order by due_at desc limit {among} for update skip locked) latest
                 order by id desc limit 1)) d
            """;

    private static final String DUE = """
            select id, event_id, generation, attempts, uncounted_attempts, claim, reason, due_at from ingest_gc.delivery
            where state = 'pending' and endpoint_id = wanted.endpoint
              and due_at between wanted.due_from and now() and {inScope}""";

    /**
     * Specifies which of an endpoint's due deliveries to fetch and lock for sending. The oldest deliveries are normally
     * chosen.
     *
     * @param count the maximum number of deliveries to fetch
     * @param dueFrom the earliest due time to consider
     * @param newest whether to fetch only the newest delivery. If true, {@code count} is ignored.
     */
    record Wanted(String endpoint, int count, Instant dueFrom, boolean newest) {}

    /**
     * Locks and returns the due deliveries specified by {@code wanted}, skipping any that are already locked. The
     * result is grouped by endpoint in the order of {@code wanted}, with each endpoint's oldest delivery first.
     */
    static List<DueDelivery> lock(SqlExecutor tx, List<Wanted> wanted, Condition inScope) {
        return wanted.isEmpty()
                ? List.of()
                : Sql.of(LOCK)
                        .with("wanted", Sql.table(Wanted.class, wanted))
                        .with("due", Sql.of(DUE).with("inScope", inScope))
                        .with("among", inline(NEWEST_AMONG))
                        .list(tx, DueDelivery.class);
    }

    /**
     * Returns the reason to set this delivery aside for an operator (park it), or empty if it can be sent. A delivery
     * is parked if its body is too large, or if it has reached {@code webhook-max-attempts}.
     *
     * <p>ingest-gc can be configured to pass webhooks to Agentset, which then sends and retries them. In that mode
     * there is no limit on attempts.
     */
    Optional<String> parkReason(WebhookSettings settings) {
        if (bytes != null && bytes > EventBody.MAX_BYTES) {
            return Optional.of("the body is larger than 5 MB");
        } else if (attemptsUsed < settings.maxAttempts() || settings.handover().isPresent()) {
            return Optional.empty();
        }
        return Optional.of(
                abandoned
                        ? "the last attempt never reported back"
                        : Objects.requireNonNullElse(reason, "its attempts are used up"));
    }
}
