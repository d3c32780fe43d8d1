package ingestgc.outbox;

import static ingestgc.db.ServerTime.NOW;
import static ingestgc.db.Tables.DELIVERY;
import static ingestgc.db.Tables.EVENT;
import static ingestgc.db.TransactionProfile.REPORT;
import static ingestgc.hold.HoldConditions.ON_HOLD;
import static org.jooq.impl.DSL.coalesce;
import static org.jooq.impl.DSL.noCondition;
import static org.jooq.impl.DSL.select;

import com.fasterxml.jackson.annotation.JsonIgnore;
import com.fasterxml.jackson.annotation.JsonProperty;
import ingestgc.db.Chunks;
import ingestgc.db.Database;
import ingestgc.db.KeysetPager;
import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import ingestgc.hold.Pause;
import java.time.Instant;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jooq.Condition;
import org.jooq.Field;
import org.jooq.Query;
import org.jooq.Table;
import org.jooq.impl.DSL;
import org.jspecify.annotations.Nullable;

/**
 * Lists, retries and discards unsent webhook deliveries for the operator's commands. An unsent delivery is either
 * pending (waiting for its next attempt) or parked (no longer retried automatically).
 *
 * @param scope a condition on the event table, aliased as {@code e}, that selects the deliveries to include
 */
public record WaitingDeliveries(Database db, Condition scope) {
    private static final int PAGE = 5_000;
    private static final Condition PARKED = DeliveryState.isAnyOf(DeliveryState.PARKED);

    /**
     * Matches a delivery that an operator can retry: one whose automatic retries have stopped (parked), or one that is
     * pending with no request in flight.
     */
    private static final Condition RETRIABLE = PARKED.or(DeliveryState.isAnyOf(DeliveryState.PENDING)
            .and(DELIVERY.CLAIM.isNull().or(DELIVERY.DUE_AT.le(NOW))));

    /**
     * Matches a delivery that is already due and has used none of its attempts. The {@code retry} command leaves such a
     * delivery unchanged, because there is nothing to reset.
     */
    private static final Condition FRESH =
            DSL.condition(DELIVERY.READY).and(DELIVERY.ATTEMPTS.eq(DELIVERY.UNCOUNTED_ATTEMPTS));

    public record Delivery(String id, int attempts, String reason, String endpoint, String job) {
        public long number() {
            return Long.parseLong(id);
        }
    }

    /**
     * A summary of one endpoint's unsent webhook deliveries.
     *
     * @param parked the number of deliveries that are no longer retried automatically
     * @param reason the most common reason why the deliveries have not succeeded
     */
    public record Summary(
            String id,
            @Nullable String organization,
            long pending,
            long parked,
            @JsonProperty("pausedUntil") @Nullable Instant waitsUntil,
            @Nullable Instant nextAttemptAt,
            String reason,
            @JsonIgnore long oldestPendingSeconds) {}

    /**
     * A selection of deliveries, by delivery id or by endpoint id. If both lists are empty, all deliveries are
     * selected.
     */
    public record Choice(List<Long> ids, List<String> endpoints) {
        private Condition condition() {
            return ids.isEmpty() && endpoints.isEmpty()
                    ? noCondition()
                    : Sql.among(DELIVERY.ID, ids).or(Sql.among(DELIVERY.ENDPOINT_ID, endpoints));
        }
    }

    /**
     * The result of {@link #retry}.
     *
     * @param retried the number of deliveries that are now due
     * @param waitsEnded the number of endpoints that are no longer delayed by a circuit breaker or a rate limit
     */
    public record Retried(
            long retried, @JsonProperty("pausesLifted") long waitsEnded) {}

    /**
     * Returns a summary for each endpoint that has unsent webhook deliveries. Endpoints with the most parked deliveries
     * (those no longer retried automatically) come first, and ties are ordered by the number of pending deliveries.
     */
    public List<Summary> byEndpoint() {
        return Sql.of("""
                select waiting.*, wait_until as waits_until,
                       case when pending > 0 then greatest(due_at, wait_until, now()) end as next_attempt_at
                from (select endpoint_id as id, max(organization_id) as organization,
                             count(*) filter (where state = 'pending') as pending,
                             count(*) filter (where state = 'parked') as parked,
                             min(due_at) filter (where state = 'pending') as due_at,
                             extract(epoch from now() - min(created_at) filter (where state = 'pending'))::bigint
                                 as oldest_pending_seconds,
                             coalesce(mode() within group (order by reason), '') as reason
                      from ingest_gc.delivery d left join ingest_gc.event e on e.id = event_id
                      where state in ('pending', 'parked') and {scope} group by endpoint_id) waiting
                     left join ingest_gc.endpoint using (id)
                order by parked desc, pending desc, id
                """).with("scope", scope).list(db.withProfile(REPORT), Summary.class);
    }

    /**
     * Returns the selected deliveries that are no longer retried automatically (parked), in order of id. The stream
     * fetches them a page at a time.
     */
    public Stream<Delivery> parked(Choice choice) {
        return list(choice, PARKED);
    }

    /**
     * Returns the selected deliveries that are waiting for an attempt (pending) or for an operator (parked), in order
     * of id. The stream fetches them a page at a time.
     */
    public Stream<Delivery> waiting(Choice choice) {
        return list(choice, DeliveryState.IS_WAITING);
    }

    private Stream<Delivery> list(Choice choice, Condition states) {
        Field<String> reason = coalesce(DELIVERY.REASON, "").as("reason");
        return KeysetPager.rows(PAGE, last -> {
            Query page = select(
                            DELIVERY.ID,
                            DELIVERY.ATTEMPTS,
                            reason,
                            DELIVERY.ENDPOINT_ID.as("endpoint"),
                            EVENT.JOB_ID.as("job"))
                    .from(withEvents())
                    .where(states, choice.condition(), scope)
                    .orderBy(DELIVERY.ID)
                    .seek(last.map(Delivery::number).orElse(0L))
                    .limit(PAGE);
            return Sql.of(page).list(db.withProfile(REPORT), Delivery.class);
        });
    }

    /**
     * Makes the selected deliveries due immediately, and gives each a new allowance of {@code webhook-max-attempts}
     * attempts. Also resets the circuit breakers and rate limits of their endpoints. Pending deliveries with a request
     * in flight are not changed.
     */
    public Retried retry(Choice choice) {
        Query endpoints = select(DELIVERY.ENDPOINT_ID)
                .from(withEvents())
                .where(DeliveryState.IS_WAITING, choice.condition(), scope);
        List<Boolean> wereWaiting = Sql.of(
                        "delete from ingest_gc.endpoint where id in ({endpoints}) returning wait_until > now()"
                                + " or failures >= {toOpen}")
                .with("toOpen", EndpointState.FAILURES_TO_OPEN)
                .with("endpoints", endpoints)
                .list(db.withProfile(REPORT), Boolean.class);
        // Incrementing a parked delivery's generation changes its idempotency key. With the old key, Agentset's task
        // API would repeat its earlier response.
        Field<Integer> generation =
                DSL.when(PARKED, DELIVERY.GENERATION.plus(1)).otherwise(DELIVERY.GENERATION);
        long retried = inPages(choice, RETRIABLE, (tx, page) -> {
            Condition unchanged = page.and(Sql.filterOnly(RETRIABLE));
            return DeliveryState.restart(
                            unchanged.and(Sql.filterOnly(FRESH.not())), Map.of(DELIVERY.GENERATION, generation))
                    .then(DSL.selectCount().from(DELIVERY).where(unchanged))
                    .one(tx, Integer.class);
        });
        return new Retried(retried, Collections.frequency(wereWaiting, true));
    }

    /**
     * Discards the selected parked deliveries, and returns how many were discarded. A parked delivery is one that is no
     * longer retried automatically.
     *
     * <p>The body of each webhook is also erased, except in two cases:
     *
     * <ul>
     *   <li>An operator has protected the deleted job's data with the {@code hold} command.
     *   <li>The same webhook is addressed to another endpoint, and that delivery may still need the body.
     * </ul>
     */
    public long forget(Choice choice) {
        Sql eraseBodies = Sql.of("""
                update ingest_gc.event e set body = null
                where id = any(array(select event_id from ingest_gc.delivery where {forgotten}))
                  and not {held} and not exists (
                    select from ingest_gc.delivery where event_id = e.id and state <> 'forgotten'
                    and (state <> 'cancelled' or endpoint_id in (select endpoint_id from ingest_gc.vanished)) offset 0)
                """).with("held", ON_HOLD.row("e"));
        return inPages(choice, PARKED, (tx, page) -> {
            int forgotten = DeliveryState.FORGOTTEN.enter(page, Map.of()).run(tx);
            eraseBodies.with("forgotten", page).run(tx);
            return forgotten;
        });
    }

    /**
     * Updates the selected deliveries that match {@code states}, and returns how many were updated. Each page of
     * deliveries is updated in its own transaction.
     *
     * @param change a function that updates one page and returns the number of deliveries updated
     */
    private long inPages(Choice choice, Condition states, BiFunction<SqlExecutor, Condition, Integer> change) {
        LongAdder changed = new LongAdder();
        Consumer<List<Long>> changePage = ids -> changed.add(db.transaction(REPORT, tx -> {
            // A change may erase webhook bodies. The `hold` command protects data from being erased, so this lock makes
            // that command wait until the transaction ends.
            Pause.TAKE_SHARED_LOCK.run(tx);
            return change.apply(tx, Sql.among(DELIVERY.ID, ids));
        }));
        Chunks.each(list(choice, states).map(Delivery::number), PAGE, changePage);
        return changed.sum();
    }

    private static Table<?> withEvents() {
        return DELIVERY.join(EVENT).on(EVENT.ID.eq(DELIVERY.EVENT_ID));
    }
}
