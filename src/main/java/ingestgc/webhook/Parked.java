package ingestgc.webhook;

import ingestgc.db.Database;
import ingestgc.db.Limits;
import ingestgc.db.Sql;
import java.time.Instant;
import java.util.List;
import java.util.stream.Stream;
import org.jooq.impl.SQLDataType;
import org.jspecify.annotations.Nullable;

/** What an operator sees of waiting deliveries, and does about the parked ones. */
public final class Parked {
    private static final int PAGE = 5_000;

    public record Delivery(String id, int attempts, String reason, String endpoint, String job) {}

    /** One endpoint's waiting deliveries, with their commonest reason. */
    public record Summary(
            String id, long pending, long parked, @Nullable Instant pausedUntil, String reason) {}

    /** Deliveries named by their ids or by their endpoints'. Naming none means all. */
    public record Choice(List<Long> ids, List<String> endpoints) {
        private Sql sql() {
            return Sql.of("({all} or id = any({ids}::bigint[]) or endpoint_id = any({endpoints}))")
                    .with("all", ids.isEmpty() && endpoints.isEmpty())
                    .with("ids", ids)
                    .with("endpoints", endpoints);
        }
    }

    private final Database db;

    public Parked(Database db) {
        this.db = db;
    }

    /** The worst endpoints first. */
    public List<Summary> byEndpoint() {
        return Sql.of("""
                select waiting.*, (select paused_until from ingest_gc.endpoint e where e.id = waiting.id)
                from (select endpoint_id as id, count(*) filter (where state = 'pending') as pending,
                             count(*) filter (where state = 'parked') as parked,
                             coalesce(mode() within group (order by reason), '') as reason
                      from ingest_gc.delivery where state in ('pending', 'parked') group by endpoint_id) waiting
                order by parked desc, pending desc, id
                """).list(db.under(Limits.REPORT), Summary.class);
    }

    /** The chosen deliveries that are parked, in order of id, fetched a page at a time. */
    public Stream<Delivery> list(Choice choice) {
        return pages(choice).flatMap(List::stream);
    }

    /** Gives them a new allowance of attempts, due now. If their endpoint was paused, all that it is owed falls due. */
    public long retry(Choice choice) {
        Sql.of("""
                with lifted as (
                    delete from ingest_gc.endpoint where id in (
                        select endpoint_id from ingest_gc.delivery where state in ('pending', 'parked') and {chosen})
                    returning id, paused_until)
                update ingest_gc.delivery set due_at = now()
                where state = 'pending' and claim is null and due_at > now()
                  and endpoint_id in (select id from lifted where paused_until is not null)
                """).with("chosen", choice.sql()).run(db.under(Limits.REPORT));
        return move(choice, DeliveryState.PENDING, Sql.of("forgiven = attempts, due_at = now()"));
    }

    /** They are never sent, and go with the rest of the history. */
    public long forget(Choice choice) {
        return move(choice, DeliveryState.FORGOTTEN, Sql.of("reason = reason"));
    }

    private long move(Choice choice, DeliveryState next, Sql assignments) {
        Sql parked = Sql.of("id = any({ids}) and state is not distinct from 'parked'");
        return pages(choice)
                .mapToLong(page -> {
                    next.enter(parked.with("ids", page, SQLDataType.BIGINT, Delivery::id), assignments)
                            .run(db);
                    return page.size();
                })
                .sum();
    }

    private Stream<List<Delivery>> pages(Choice choice) {
        return Stream.iterate(
                page(choice, "0"),
                page -> !page.isEmpty(),
                page -> page(choice, page.get(page.size() - 1).id()));
    }

    private List<Delivery> page(Choice choice, String after) {
        return Sql.of("""
                select id::text, endpoint_id as endpoint, attempts, coalesce(reason, '') as reason,
                       (select job_id from ingest_gc.event where id = event_id) as job
                from (select * from ingest_gc.delivery where state = 'parked' and {chosen} and id > {after}::bigint
                      order by id limit {most}) page
                """)
                .with("chosen", choice.sql())
                .with("after", after)
                .with("most", PAGE)
                .list(db.under(Limits.REPORT), Delivery.class);
    }
}
