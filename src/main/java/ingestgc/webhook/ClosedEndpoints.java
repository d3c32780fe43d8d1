package ingestgc.webhook;

import ingestgc.db.Chunks;
import ingestgc.db.Database;
import ingestgc.db.KeysetPager;
import ingestgc.db.Sql;
import ingestgc.db.Steps;
import ingestgc.time.Deadline;
import ingestgc.webhook.EndpointHealth.Endpoint;
import java.time.Duration;
import java.util.List;
import java.util.function.IntConsumer;
import java.util.stream.Stream;

/** Sets aside the deliveries of endpoints that get nothing more, and takes them up again if a deleted one returns. */
record ClosedEndpoints(Database db, DeliveryLog log, Deadline deadline) {
    static final String DELETED = "the endpoint was deleted";

    /** A day, because a restore empties the host's tables for a while, and an hour for the next run to see its end. */
    private static final Duration RETURN = Duration.ofHours(25);

    /** Cancels a deleted endpoint's deliveries, or parks a closed one's. */
    void close(Endpoint endpoint) {
        DeliveryState next = endpoint.deleted() ? DeliveryState.CANCELLED : DeliveryState.PARKED;
        String reason = String.valueOf(endpoint.closed());
        if (endpoint.deleted()) {
            Sql.of("insert into ingest_gc.vanished values ({id}) on conflict (endpoint_id) do update set at = now()")
                    .with("id", endpoint.id())
                    .run(db);
        }
        Sql waiting = Sql.of(endpoint.deleted() ? "state in ('pending', 'parked')" : "state = 'pending'");
        if (move(
                endpoint.id(),
                waiting,
                next,
                Sql.of("reason = {why}").with("why", reason),
                count -> log.add(endpoint.id(), next, reason, count))) {
            // Later events start with a clean record.
            EndpointHealth.resume(List.of(endpoint.id())).run(db);
        }
    }

    /** Looks at every endpoint that has deliveries in this state, due or not. */
    void review(DeliveryState state) {
        String deliveries = state == DeliveryState.PARKED ? "state = 'parked'" : "state = 'pending'";
        Stream<String> ids = KeysetPager.rows(
                EndpointHealth.PAGE,
                last -> deadline.isOver()
                        ? List.of()
                        : EndpointHealth.having(Sql.of(deliveries), last.orElse(""))
                                .list(db, String.class));
        Chunks.each(
                ids,
                EndpointHealth.PAGE,
                page -> EndpointHealth.of(db, page, Sql.of("true")).stream()
                        .filter(endpoint ->
                                state == DeliveryState.PARKED ? endpoint.deleted() : endpoint.closed() != null)
                        .forEach(this::close));
    }

    void revive() {
        List<String> back = Sql.of("""
                select endpoint_id from ingest_gc.vanished where at < now() - {within} or exists (
                    select from public."Webhook" w join public.organization o on o.id = w."organizationId"
                    where w.id = endpoint_id offset 0)
                """).with("within", RETURN).list(db, String.class);
        Sql cancelled = Sql.of("state = 'cancelled' and finished_at > now() - {within} and reason = {deleted}")
                .with("within", RETURN)
                .with("deleted", DELETED);
        for (String id : back) {
            if (move(
                    id,
                    cancelled,
                    DeliveryState.PENDING,
                    Sql.of("reason = null, forgiven = attempts, due_at = now()"),
                    count -> {})) {
                Sql.of("delete from ingest_gc.vanished where endpoint_id = {id}")
                        .with("id", id)
                        .run(db);
            }
        }
    }

    /** False if the deadline came before the last of them. */
    private boolean move(String endpoint, Sql which, DeliveryState next, Sql assignments, IntConsumer moved) {
        Sql batch = Sql.of(
                        "id = any(array(select id from ingest_gc.delivery where {which} and endpoint_id = {id} limit {most} for update))")
                .with("which", which)
                .with("id", endpoint);
        Steps steps = Steps.ofAtMost(5_000);
        while (!deadline.isOver()) {
            int count = steps.next(
                    most -> next.enter(batch.with("most", most), assignments).run(db));
            if (count == 0) {
                return true;
            }
            moved.accept(count);
        }
        return false;
    }
}
