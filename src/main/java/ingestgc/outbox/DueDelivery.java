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
 * A delivery that is due, and that this transaction has locked. Its body has not been read.
 *
 * @param attempts the number of its latest attempt
 * @param abandoned whether it has a claim that expired without being settled
 * @param bytes the size of its body, its URL and its secret, or null if the body was erased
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

    /** The probe that takes the newest delivery chooses among so many of those that fell due last. */
    private static final int NEWEST_AMONG = 1_000;

    /** A delivery that has failed falls due again later than all the others, so the newest is found by its id. */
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

    /** So many of an endpoint's deliveries, from those that fell due at {@code dueFrom} on, or else its newest one. */
    record Wanted(String endpoint, int count, Instant dueFrom, boolean newest) {}

    /** The deliveries come in the order of their endpoints, and each endpoint's oldest first. */
    static List<DueDelivery> lock(SqlExecutor tx, List<Wanted> wanted, Condition inScope) {
        return wanted.isEmpty()
                ? List.of()
                : Sql.of(LOCK)
                        .with("wanted", Sql.table(Wanted.class, wanted))
                        .with("due", Sql.of(DUE).with("inScope", inScope))
                        .with("among", inline(NEWEST_AMONG))
                        .list(tx, DueDelivery.class);
    }

    /** Why it is parked instead of being sent, if it is. A hand-over has no limit on its attempts. */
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
