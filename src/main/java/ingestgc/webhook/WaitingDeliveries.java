package ingestgc.webhook;

import static ingestgc.db.Tables.EVENT;

import ingestgc.db.Chunks;
import ingestgc.db.Database;
import ingestgc.db.KeysetPager;
import ingestgc.db.Sql;
import ingestgc.db.TransactionProfile;
import ingestgc.hold.HoldConditions;
import ingestgc.hold.Pause;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.jooq.Condition;
import org.jooq.Table;
import org.jooq.impl.SQLDataType;
import org.jspecify.annotations.Nullable;

/** What an operator sees of waiting deliveries, and does about them. */
public record WaitingDeliveries(Database db, Function<Table<?>, Condition> scope) {
    private static final int PAGE = 5_000;
    private static final Sql PARKED = Sql.of("state = 'parked'");

    /**
     * Those that are parked, and the pending ones that wait or have used attempts, unless they are being sent just
     * now.
     */
    private static final Sql RETRIABLE = Sql.of(
            "(state = 'parked' or (state = 'pending' and claim is null and (not ready or attempts > forgiven)))");

    public record Delivery(String id, int attempts, String reason, String endpoint, String job) {}

    /** One endpoint's waiting deliveries, with their commonest reason. */
    public record Summary(
            String id,
            @Nullable String organization,
            long pending,
            long parked,
            @Nullable Instant pausedUntil,
            @Nullable Instant nextAttemptAt,
            String reason) {}

    /** Deliveries named by their ids or by their endpoints'. Naming none means all. */
    public record Choice(List<Long> ids, List<String> endpoints) {
        private Sql sql() {
            return Sql.of("({all} or d.id = any({ids}) or endpoint_id = any({endpoints}))")
                    .with("all", ids.isEmpty() && endpoints.isEmpty())
                    .with("ids", ids, SQLDataType.BIGINT, id -> id)
                    .with("endpoints", endpoints);
        }
    }

    public record Retried(long retried, long pausesLifted) {}

    /** The worst endpoints first. */
    public List<Summary> byEndpoint() {
        return Sql.of("""
                select waiting.*, paused_until, case when pending > 0 then greatest(due_at, paused_until, now()) end as next_attempt_at
                from (select endpoint_id as id, max(organization_id) as organization,
                             count(*) filter (where state = 'pending') as pending, count(*) filter (where state = 'parked') as parked,
                             min(due_at) filter (where state = 'pending') as due_at,
                             coalesce(mode() within group (order by reason), '') as reason
                      from (select endpoint_id, namespace_id, organization_id, state, reason, due_at
                            from ingest_gc.delivery d left join ingest_gc.event e on e.id = event_id where state in ('pending', 'parked')
                            union all
                            select unnest(endpoints), namespace_id, organization_id, 'pending', null, now() from ingest_gc.owed) e
                      where {scope} group by endpoint_id) waiting
                     left join ingest_gc.endpoint using (id)
                order by parked desc, pending desc, id
                """).with("scope", scope.apply(EVENT)).list(db.under(TransactionProfile.REPORT), Summary.class);
    }

    /** The chosen deliveries that are parked, in order of id, fetched a page at a time. */
    public Stream<Delivery> parked(Choice choice) {
        return list(choice, PARKED);
    }

    /** The same for those that are parked or pending. */
    public Stream<Delivery> waiting(Choice choice) {
        return list(choice, Sql.of("state in ('pending', 'parked')"));
    }

    private Stream<Delivery> list(Choice choice, Sql states) {
        return KeysetPager.rows(
                PAGE,
                last -> Sql.of("""
                select d.id::text, endpoint_id as endpoint, attempts, coalesce(reason, '') as reason, job_id as job
                from ingest_gc.delivery d join ingest_gc.event e on e.id = event_id
                where {states} and {chosen} and {scope} and d.id > {after}::bigint order by d.id limit {most}
                """)
                        .with("states", states)
                        .with("chosen", choice.sql())
                        .with("scope", scope.apply(EVENT))
                        .with("after", last.map(Delivery::id).orElse("0"))
                        .with("most", PAGE)
                        .list(db.under(TransactionProfile.REPORT), Delivery.class));
    }

    /** Gives them a new allowance of attempts, due now, and closes their endpoints' circuit breakers. */
    public Retried retry(Choice choice) {
        long lifted = Sql.of("""
                with lifted as (
                    delete from ingest_gc.endpoint where id in (
                        select endpoint_id from ingest_gc.delivery d join ingest_gc.event e on e.id = event_id
                        where state in ('pending', 'parked') and {chosen} and {scope})
                    returning paused_until)
                select count(paused_until) from lifted
                """)
                .with("chosen", choice.sql())
                .with("scope", scope.apply(EVENT))
                .one(db.under(TransactionProfile.REPORT), Long.class);
        return new Retried(
                move(
                        choice,
                        RETRIABLE,
                        DeliveryState.PENDING,
                        Sql.of(
                                "forgiven = attempts, due_at = now(), generation = generation + (state = 'parked')::int"),
                        Sql.of("select 1")),
                lifted);
    }

    /**
     * Drops parked deliveries. Each body is erased too, unless a hold covers it or another delivery may still need it.
     */
    public long forget(Choice choice) {
        return move(
                choice,
                PARKED,
                DeliveryState.FORGOTTEN,
                Sql.of("reason = reason"),
                Sql.of("""
                update ingest_gc.event e set body = null
                where id = any(array(select event_id from ingest_gc.delivery where id = any({ids}))) and not {held} and not exists (
                    select from ingest_gc.delivery where event_id = e.id and state <> 'forgotten'
                    and (state <> 'cancelled' or endpoint_id in (select endpoint_id from ingest_gc.vanished)) offset 0)
                """).with("held", HoldConditions.EVENT));
    }

    private long move(Choice choice, Sql states, DeliveryState next, Sql assignments, Sql afterwards) {
        Sql unchanged = Sql.of("id = any({ids}) and ({states}) is true").with("states", states);
        LongAdder moved = new LongAdder();
        Chunks.each(list(choice, states), PAGE, page -> {
            UnaryOperator<Sql> bound = sql -> sql.with("ids", page, SQLDataType.BIGINT, Delivery::id);
            moved.add(db.transaction(TransactionProfile.REPORT, tx -> {
                int changed = Pause.SHARED_LOCK
                        .then(next.enter(bound.apply(unchanged), assignments))
                        .run(tx);
                bound.apply(afterwards).run(tx);
                return changed;
            }));
        });
        return moved.sum();
    }
}
