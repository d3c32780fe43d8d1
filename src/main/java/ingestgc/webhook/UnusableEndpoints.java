package ingestgc.webhook;

import static ingestgc.db.ServerTime.NOW;
import static ingestgc.db.Tables.VANISHED;
import static org.jooq.impl.DSL.deleteFrom;
import static org.jooq.impl.DSL.insertInto;

import ingestgc.db.AdaptiveSteps;
import ingestgc.db.Chunks;
import ingestgc.db.Database;
import ingestgc.db.KeysetPager;
import ingestgc.db.Sql;
import ingestgc.time.Deadline;
import ingestgc.webhook.EndpointHealth.Endpoint;
import java.time.Duration;
import java.util.List;
import java.util.function.IntConsumer;
import java.util.stream.Stream;

/**
 * Cancels or parks the deliveries of endpoints that were deleted, disabled or given up on. If a deleted endpoint comes
 * back, its deliveries are pending again.
 */
record UnusableEndpoints(Database db, DeliveryLog log, Deadline deadline) {
    static final String DELETED = "the endpoint was deleted";

    /**
     * How long a deleted endpoint may stay away: a day for a database restore, and an hour for the next run to notice
     * its end.
     */
    private static final Duration REVIVAL_WINDOW = Duration.ofHours(25);

    /**
     * Cancels the deliveries of an endpoint that was deleted, and parks those of one that is disabled or given up on.
     */
    void setAside(Endpoint endpoint) {
        DeliveryState next = endpoint.deleted() ? DeliveryState.CANCELLED : DeliveryState.PARKED;
        String reason = String.valueOf(endpoint.unusableReason());
        if (endpoint.deleted()) {
            Sql.of(insertInto(VANISHED)
                            .set(VANISHED.ENDPOINT_ID, endpoint.id())
                            .onConflict(VANISHED.ENDPOINT_ID)
                            .doUpdate()
                            .set(VANISHED.AT, NOW))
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
            EndpointHealth.reset(endpoint.id()).run(db);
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
                                state == DeliveryState.PARKED ? endpoint.deleted() : endpoint.unusableReason() != null)
                        .forEach(this::setAside));
    }

    void revive() {
        List<String> back = Sql.of("""
                delete from ingest_gc.vanished where at < now() - {within};
                select endpoint_id from ingest_gc.vanished where exists (
                    select from public."Webhook" w join public.organization o on o.id = w."organizationId"
                    where w.id = endpoint_id offset 0)
                """).with("within", REVIVAL_WINDOW).list(db, String.class);
        Sql cancelled = Sql.of("state = 'cancelled' and finished_at > now() - {within} and reason = {deleted}")
                .with("within", REVIVAL_WINDOW)
                .with("deleted", DELETED);
        for (String id : back) {
            if (move(
                    id,
                    cancelled,
                    DeliveryState.PENDING,
                    Sql.of("reason = null, forgiven = attempts, due_at = now()"),
                    count -> {})) {
                Sql.of(deleteFrom(VANISHED).where(VANISHED.ENDPOINT_ID.eq(id))).run(db);
            }
        }
    }

    /** Moves an endpoint's deliveries to another state. Returns false if the deadline came first. */
    private boolean move(String endpoint, Sql which, DeliveryState next, Sql assignments, IntConsumer moved) {
        Sql batch = Sql.of(
                        "id = any(array(select id from ingest_gc.delivery where {which} and endpoint_id = {id} limit {most} for update))")
                .with("which", which)
                .with("id", endpoint);
        AdaptiveSteps steps = AdaptiveSteps.ofAtMost(5_000);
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
