package ingestgc.webhook;

import static ingestgc.db.Tables.EVENT;

import ingestgc.db.Chunks;
import ingestgc.db.Database;
import ingestgc.db.KeysetPager;
import ingestgc.db.OnHold;
import ingestgc.db.Sql;
import ingestgc.db.Tables.OwnedTable;
import ingestgc.db.TransactionProfile;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.jooq.Condition;
import org.jooq.impl.SQLDataType;
import org.jspecify.annotations.Nullable;

/** What an operator sees of waiting deliveries, and does about the parked ones. */
public record Parked(Database db, Function<OwnedTable, Condition> scope) {
    private static final int PAGE = 5_000;

    public record Delivery(String id, int attempts, String reason, String endpoint, String job) {}

    /** One endpoint's waiting deliveries, with their commonest reason. */
    public record Summary(
            String id,
            @Nullable String organization,
            long pending,
            long parked,
            @Nullable Instant pausedUntil,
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
                select waiting.*, (select paused_until from ingest_gc.endpoint e where e.id = waiting.id)
                from (select endpoint_id as id, max(organization_id) as organization,
                             count(*) filter (where state = 'pending') as pending, count(*) filter (where state = 'parked') as parked,
                             coalesce(mode() within group (order by reason), '') as reason
                      from (select endpoint_id, namespace_id, organization_id, state, reason
                            from ingest_gc.delivery d left join ingest_gc.event e on e.id = event_id where state in ('pending', 'parked')
                            union all
                            select unnest(endpoints), namespace_id, organization_id, 'pending', null from ingest_gc.owed) e
                      where {scope} group by endpoint_id) waiting
                order by parked desc, pending desc, id
                """).with("scope", scope.apply(EVENT)).list(db.under(TransactionProfile.REPORT), Summary.class);
    }

    /** The chosen deliveries that are parked, in order of id, fetched a page at a time. */
    public Stream<Delivery> list(Choice choice) {
        return KeysetPager.rows(
                PAGE,
                last -> Sql.of("""
                select d.id::text, endpoint_id as endpoint, attempts, coalesce(reason, '') as reason, job_id as job
                from ingest_gc.delivery d join ingest_gc.event e on e.id = event_id
                where state = 'parked' and {chosen} and {scope} and d.id > {after}::bigint order by d.id limit {most}
                """)
                        .with("chosen", choice.sql())
                        .with("scope", scope.apply(EVENT))
                        .with("after", last.map(Delivery::id).orElse("0"))
                        .with("most", PAGE)
                        .list(db.under(TransactionProfile.REPORT), Delivery.class));
    }

    /** Gives them a new allowance of attempts, due now. If their endpoint was paused, all that it is owed falls due. */
    public Retried retry(Choice choice) {
        long lifted = Sql.of("""
                with lifted as (
                    delete from ingest_gc.endpoint where id in (
                        select endpoint_id from ingest_gc.delivery d join ingest_gc.event e on e.id = event_id
                        where state in ('pending', 'parked') and {chosen} and {scope})
                    returning id, paused_until),
                hastened as (
                    update ingest_gc.delivery set due_at = now()
                    where state = 'pending' and claim is null and due_at > now()
                      and endpoint_id in (select id from lifted where paused_until is not null))
                select count(paused_until) from lifted
                """)
                .with("chosen", choice.sql())
                .with("scope", scope.apply(EVENT))
                .one(db.under(TransactionProfile.REPORT), Long.class);
        return new Retried(
                move(choice, DeliveryState.PENDING, Sql.of("forgiven = attempts, due_at = now()"), Sql.of("select 1")),
                lifted);
    }

    /** They are never sent. A body goes too, unless it is on hold, or another delivery may still be sent, replayed or owed again. */
    public long forget(Choice choice) {
        return move(
                choice,
                DeliveryState.FORGOTTEN,
                Sql.of("reason = reason"),
                Sql.of("""
                update ingest_gc.event e set body = null
                where id = any(array(select event_id from ingest_gc.delivery where id = any({ids}))) and not {held} and not exists (
                    select from ingest_gc.delivery where event_id = e.id and state <> 'forgotten'
                    and (state <> 'cancelled' or endpoint_id in (select endpoint_id from ingest_gc.vanished)) offset 0)
                """).with("held", OnHold.EVENT));
    }

    private long move(Choice choice, DeliveryState next, Sql assignments, Sql afterwards) {
        Sql parked = Sql.of("id = any({ids}) and state is not distinct from 'parked'");
        LongAdder moved = new LongAdder();
        Chunks.each(list(choice), PAGE, page -> {
            UnaryOperator<Sql> bound = sql -> sql.with("ids", page, SQLDataType.BIGINT, Delivery::id);
            next.enter(bound.apply(parked), assignments)
                    .then(bound.apply(afterwards))
                    .run(db.under(TransactionProfile.REPORT));
            moved.add(page.size());
        });
        return moved.sum();
    }
}
