package ingestgc.outbox;

import static ingestgc.db.ServerTime.NOW;
import static ingestgc.db.Tables.DELIVERY;
import static ingestgc.db.Tables.VANISHED;
import static org.jooq.impl.DSL.condition;
import static org.jooq.impl.DSL.deleteFrom;
import static org.jooq.impl.DSL.insertInto;
import static org.jooq.impl.DSL.select;
import static org.jooq.impl.DSL.selectOne;

import ingestgc.db.AdaptiveSteps;
import ingestgc.db.Chunks;
import ingestgc.db.Database;
import ingestgc.db.KeysetPager;
import ingestgc.db.ServerTime;
import ingestgc.db.Sql;
import ingestgc.outbox.Endpoints.Endpoint;
import ingestgc.time.Deadline;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.IntConsumer;
import java.util.function.IntFunction;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jooq.Condition;
import org.jooq.impl.DSL;

/**
 * Handles the deliveries to endpoints that cannot receive webhooks. There are three cases:
 *
 * <ul>
 *   <li>The endpoint was deleted. Its deliveries are cancelled. If the endpoint is later restored, {@link #revive}
 *       makes them pending again.
 *   <li>The endpoint is disabled. Its deliveries are set aside for an operator (parked).
 *   <li>The endpoint has kept failing for as long as a webhook is retried. Its deliveries are parked too.
 * </ul>
 */
public record UnusableEndpoints(Database db, UnusableEndpoints.Listener listener, Deadline deadline) {
    /**
     * Receives a notification each time a group of an endpoint's deliveries is cancelled or set aside for an operator
     * (parked).
     */
    public interface Listener {
        void changed(String endpoint, DeliveryState state, String reason, int count);
    }

    /**
     * How long a deleted endpoint's cancelled deliveries can still be recovered. An endpoint can reappear, for example
     * when Agentset's data is restored from a backup. If that happens within this time, the deliveries become pending
     * again. The value allows a day for the restore, and an hour for the next run to notice the endpoint.
     */
    private static final Duration REVIVAL_WINDOW = Duration.ofHours(25);

    /**
     * Matches a delivery that was cancelled within {@link #REVIVAL_WINDOW} because its endpoint was deleted. Such a
     * delivery becomes pending again if the endpoint is restored.
     */
    static final Condition REVIVABLE = DSL.and(
            DeliveryState.isAnyOf(DeliveryState.CANCELLED),
            DELIVERY.FINISHED_AT.gt(ServerTime.ago(REVIVAL_WINDOW)),
            DELIVERY.CAUSE.eq(CancelCause.ENDPOINT_DELETED.literal()));

    /**
     * Stops the deliveries to an endpoint that cannot receive webhooks. If the endpoint was deleted, all its unsent
     * deliveries are cancelled. If it is disabled or has failed for the whole retry schedule, its pending deliveries
     * are set aside for an operator (parked).
     */
    public void cancelOrPark(Endpoint endpoint) {
        DeliveryState next = endpoint.deleted() ? DeliveryState.CANCELLED : DeliveryState.PARKED;
        Condition unsent = endpoint.deleted() ? DeliveryState.IS_WAITING : DeliveryState.isAnyOf(DeliveryState.PENDING);
        String reason = String.valueOf(endpoint.unusableReason());
        if (endpoint.deleted()) {
            Sql.of(insertInto(VANISHED)
                            .set(VANISHED.ENDPOINT_ID, endpoint.id())
                            .onConflict(VANISHED.ENDPOINT_ID)
                            .doUpdate()
                            .set(VANISHED.AT, NOW))
                    .run(db);
        }
        Function<Condition, Sql> change = chosen -> next.enter(
                chosen, endpoint.deleted() ? CancelCause.ENDPOINT_DELETED.columns() : Map.of(DELIVERY.REASON, reason));
        if (changeAll(endpoint.id(), unsent, change, count -> listener.changed(endpoint.id(), next, reason, count))) {
            // Clear the endpoint's failures, so that they do not count against later events.
            Endpoints.reset(endpoint.id()).run(db);
        }
    }

    /**
     * Finds the endpoints that can no longer receive webhooks, and calls {@link #cancelOrPark} for each of them. Such
     * an endpoint is deleted, disabled or persistently failing.
     *
     * <p>An endpoint is checked only if it has a delivery in {@code state}. The delivery need not be due.
     * {@code PARKED} deliveries are already set aside for an operator, so for that state only deleted endpoints are
     * handled.
     */
    public void review(DeliveryState state) {
        Stream<String> ids = KeysetPager.rows(
                Endpoints.PAGE,
                last -> deadline.isOver()
                        ? List.of()
                        : Endpoints.idsWith(DeliveryState.isAnyOf(state), last.orElse(""))
                                .list(db, String.class));
        Predicate<Endpoint> unusable =
                state == DeliveryState.PARKED ? Endpoint::deleted : one -> one.unusableReason() != null;
        Chunks.each(
                ids,
                Endpoints.PAGE,
                page -> Endpoints.read(db, page).stream().filter(unusable).forEach(this::cancelOrPark));
    }

    /**
     * Finds the deleted endpoints that have since been restored, and makes their cancelled deliveries pending again.
     */
    public void revive() {
        Condition existsAgain = condition("""
                exists (select from public."Webhook" w join public.organization o on o.id = w."organizationId"
                        where w.id = endpoint_id offset 0)""");
        // Usually no endpoint has been deleted recently, in which case Agentset's tables are not read.
        int vanished = Sql.of(deleteFrom(VANISHED).where(VANISHED.AT.lt(ServerTime.ago(REVIVAL_WINDOW))))
                .then(selectOne().from(VANISHED).limit(1))
                .run(db);
        List<String> back = vanished == 0
                ? List.of()
                : Sql.of(select(VANISHED.ENDPOINT_ID).from(VANISHED).where(existsAgain))
                        .list(db, String.class);

        Function<Condition, Sql> restart = chosen -> DeliveryState.restart(
                chosen,
                Map.of(DELIVERY.CAUSE, DSL.castNull(String.class), DELIVERY.REASON, DSL.castNull(String.class)));
        for (String id : back) {
            if (changeAll(id, REVIVABLE, restart, count -> {})) {
                Sql.of(deleteFrom(VANISHED).where(VANISHED.ENDPOINT_ID.eq(id))).run(db);
            }
        }
    }

    /**
     * Applies {@code change} to all the endpoint's deliveries that match {@code which}, in batches, and passes the size
     * of each batch to {@code changed}. Returns false if the deadline passed before the work was finished.
     */
    private boolean changeAll(String endpoint, Condition which, Function<Condition, Sql> change, IntConsumer changed) {
        IntFunction<Condition> some = limit -> Sql.among(
                DELIVERY.ID,
                select(DELIVERY.ID)
                        .from(DELIVERY)
                        .where(which, DELIVERY.ENDPOINT_ID.eq(endpoint))
                        .limit(limit)
                        .forUpdate());
        AdaptiveSteps steps = AdaptiveSteps.withMaxRows(5_000);
        while (!deadline.isOver()) {
            int count = steps.next(limit -> change.apply(some.apply(limit)).run(db));
            if (count == 0) {
                return true;
            }
            changed.accept(count);
        }
        return false;
    }
}
