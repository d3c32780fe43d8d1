package ingestgc.webhook;

import static ingestgc.db.Tables.DELIVERY;
import static org.jooq.impl.DSL.condition;

import ingestgc.db.AdaptiveSteps;
import ingestgc.db.Database;
import ingestgc.db.Sql;
import ingestgc.hold.Pause;
import ingestgc.time.Deadline;
import ingestgc.time.Durations;
import java.time.Duration;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import org.jooq.Condition;
import org.jspecify.annotations.Nullable;

/**
 * A round-robin queue of the endpoints that have something to send. It polls for them a page at a time, through the
 * deliveries that are ready, so those that wait for a retry cost nothing. A round is one pass over all pages.
 */
final class EndpointQueue {
    static final Duration POLL_INTERVAL = Duration.ofMillis(500);

    /** With this many endpoints in the queue, it looks for more only at the polling interval. */
    private static final int ENOUGH_ENDPOINTS = EndpointHealth.PAGE;

    private static final String POLL = """
            with page as ({page}),
            retry (at) as (select due_at from ingest_gc.delivery where state = 'pending' and not ready and {deliveryFilter} order by 1 limit 1),
            probe (at) as (
                select wait_until from ingest_gc.endpoint e where wait_until > now()
                and exists (select from ingest_gc.delivery where ready and endpoint_id = e.id and {deliveryFilter} offset 0) order by 1 limit 1)
            select {paused} as paused,  (table retry) <= now() as retry_is_due,
                   ceil(extract(epoch from least((table retry), (table probe)) - now()) * 1000)::bigint as next_millis,
                   array(select id from page
                         where (select wait_until > now() from ingest_gc.endpoint where id = page.id) is not true) as found,
                   coalesce((table page offset {size} - 1), '') as cursor
            """;

    /**
     * What one poll saw.
     *
     *
     * @param nextMillis the time until the next retry or probe, if there is one
     * @param cursor where the next page starts, or empty at the end of a round
     */
    private record Poll(
            boolean paused, boolean retryIsDue, @Nullable Long nextMillis, List<String> found, String cursor) {}

    private final Database db;
    private final Condition deliveryFilter;
    private final Deadline deadline;
    private final Set<String> ids = new LinkedHashSet<>();
    private final AdaptiveSteps eventSteps = AdaptiveSteps.ofAtMost(2_000);
    private final AdaptiveSteps retrySteps = AdaptiveSteps.ofAtMost(5_000);
    private String cursor = "";
    private boolean foundWorkThisRound;
    private boolean settledSincePoll;
    private Deadline nextPoll;

    EndpointQueue(Database db, Condition deliveryFilter, Deadline deadline) {
        this.db = db;
        this.deliveryFilter = deliveryFilter;
        this.deadline = deadline;
        this.nextPoll = deadline.within(Duration.ZERO);
    }

    boolean isEmpty() {
        return ids.isEmpty();
    }

    /** Takes out the first endpoints that pass the test. */
    List<String> take(int limit, Predicate<String> wantsMore) {
        List<String> next = ids.stream().filter(wantsMore).limit(limit).toList();
        next.forEach(ids::remove);
        return next;
    }

    void putBack(String id) {
        ids.add(id);
    }

    void noteSettlement() {
        settledSincePoll = true;
    }

    Duration timeToNextPoll() {
        return nextPoll.remaining();
    }

    /**
     * Makes the events that are owed, makes due retries ready, and adds the next page of endpoints. Returns for how long
     * nothing will fall due, which is zero unless a whole round has found nothing.
     */
    Duration poll() {
        long start = System.nanoTime();
        Poll poll = Sql.of(POLL)
                .with("page", EndpointHealth.idsWith(condition(DELIVERY.READY).and(deliveryFilter), cursor))
                .with("deliveryFilter", deliveryFilter)
                .with("size", EndpointHealth.PAGE)
                .with("paused", Pause.IS_ON)
                .one(db, Poll.class);
        if (poll.paused()) {
            ids.clear();
            nextPoll = deadline.within(POLL_INTERVAL);
            return Durations.LONGEST;
        }
        int newlyReady = (poll.retryIsDue()
                ? retrySteps.next(limit -> Outbox.markDueAsReady(limit).run(db))
                : 0);
        ids.addAll(poll.found());
        cursor = poll.cursor();
        boolean hadWorkToPrepare = poll.retryIsDue();
        boolean foundWork =
                foundWorkThisRound || hadWorkToPrepare || !poll.found().isEmpty();
        foundWorkThisRound = foundWork && !cursor.isEmpty();

        // Poll again soon if deliveries just became ready, if pages remain, or if the round found work that is now
        // done.
        boolean soon = newlyReady > 0 || !cursor.isEmpty() || (foundWork && ids.isEmpty() && !hadWorkToPrepare);
        Duration nextDue = poll.nextMillis() == null || poll.retryIsDue()
                ? Durations.LONGEST
                : Duration.ofMillis(poll.nextMillis());
        // While requests are being answered, polling gets at most a quarter of the time.
        Duration gap =
                settledSincePoll && !ids.isEmpty() ? Durations.since(start).multipliedBy(3) : Duration.ZERO;
        nextPoll = deadline.within(soon && ids.size() < ENOUGH_ENDPOINTS ? gap : Durations.min(POLL_INTERVAL, nextDue));
        settledSincePoll = false;
        return cursor.isEmpty() && !foundWork ? nextDue : Duration.ZERO;
    }
}
