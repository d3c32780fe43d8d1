package ingestgc.webhook;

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
import org.jspecify.annotations.Nullable;

/**
 * A round-robin queue of the endpoints that have something to send. It finds them through the deliveries that are
 * ready, so those that wait for a retry cost nothing.
 */
final class EndpointQueue {
    static final Duration POLL = Duration.ofMillis(500);

    /** With this many endpoints in the queue, it looks for more only at the polling interval. */
    private static final int ENOUGH_ENDPOINTS = EndpointHealth.PAGE;

    private static final Sql MAKE_READY = Sql.of("""
            update ingest_gc.delivery set ready = true where id = any(array(
                select id from ingest_gc.delivery where state = 'pending' and not ready and due_at <= now()
                order by due_at limit {most} for update skip locked))
            """);

    private record Poll(
            boolean paused,
            boolean owed,
            boolean fellDue,
            @Nullable Long nextMillis,
            List<String> found,
            String last) {}

    private final Database db;
    private final Sql deliveryFilter;
    private final Set<String> ids = new LinkedHashSet<>();
    private final AdaptiveSteps filling = AdaptiveSteps.ofAtMost(2_000);
    private final AdaptiveSteps readying = AdaptiveSteps.ofAtMost(5_000);
    private String after = "";
    private boolean busyThisRound;

    private final Deadline deadline;
    private Deadline nextPoll;

    /** Whether any attempt was settled since the last look. */
    private boolean progress;

    /** Whether another turn should follow without a wait. */
    private boolean hurried;

    EndpointQueue(Database db, Sql deliveryFilter, Deadline deadline) {
        this.deadline = deadline;
        this.nextPoll = deadline.within(Duration.ZERO);
        this.db = db;
        this.deliveryFilter = deliveryFilter;
    }

    boolean isEmpty() {
        return ids.isEmpty();
    }

    /** Takes out the first so many that have room. Those that are put back go to the end. */
    List<String> next(int most, Predicate<String> hasRoom) {
        List<String> next = ids.stream().filter(hasRoom).limit(most).toList();
        next.forEach(ids::remove);
        return next;
    }

    /** Requeues the endpoint if it has more to send. Otherwise the next turn starts at once. */
    void afterTurn(String id, boolean hasMore) {
        if (hasMore) {
            ids.add(id);
        } else {
            hurry();
        }
    }

    void hurry() {
        hurried = true;
    }

    Duration timeToRefill(boolean nothingInFlight) {
        return hurried && (nothingInFlight || !ids.isEmpty()) ? Duration.ZERO : nextPoll.remaining();
    }

    /**
     * Looks for more endpoints, if it is time to or if there is nothing else to do. Returns for how long nothing will fall
     * due, which is zero unless a whole round over all endpoints has found nothing.
     */
    Duration refill(boolean nothingInFlight, boolean settledSome) {
        boolean quiet = nothingInFlight && ids.isEmpty();
        hurried = false;
        progress |= settledSome;
        if (!quiet && !nextPoll.isOver()) {
            return Duration.ZERO;
        }
        Duration idle = poll();
        progress = false;
        return quiet ? idle : Duration.ZERO;
    }

    /** Makes the events that are owed, makes due retries ready, and adds the next page of endpoints. */
    private Duration poll() {
        long start = System.nanoTime();
        Poll poll = Sql.of("""
                with page as ({page}),
                retry (at) as (select due_at from ingest_gc.delivery where state = 'pending' and not ready and {chosen} order by 1 limit 1),
                probe (at) as (
                    select paused_until from ingest_gc.endpoint e where paused_until > now()
                    and exists (select from ingest_gc.delivery where ready and endpoint_id = e.id and {chosen} offset 0) order by 1 limit 1)
                select {paused} as paused, exists (select from ingest_gc.owed) as owed, (table retry) <= now() as fell_due,
                       ceil(extract(epoch from least((table retry), (table probe)) - now()) * 1000)::bigint as next_millis,
                       array(select id from page
                             where (select paused_until > now() from ingest_gc.endpoint where id = page.id) is not true) as found,
                       coalesce((table page offset {size} - 1), '') as last
                """)
                .with("page", EndpointHealth.having(Sql.of("ready and {chosen}").with("chosen", deliveryFilter), after))
                .with("chosen", deliveryFilter)
                .with("size", EndpointHealth.PAGE)
                .with("paused", Pause.IS_ON)
                .one(db, Poll.class);
        if (poll.paused()) {
            ids.clear();
            nextPoll = deadline.within(POLL);
            return Durations.LONGEST;
        }
        int newlyReady = (poll.owed()
                        ? filling.next(
                                most -> Outbox.CREATE_EVENTS.with("most", most).run(db))
                        : 0)
                + (poll.fellDue()
                        ? readying.next(most -> MAKE_READY.with("most", most).run(db))
                        : 0);
        ids.addAll(poll.found());
        after = poll.last();
        busyThisRound |= poll.owed() || poll.fellDue() || !poll.found().isEmpty();
        boolean idle = after.isEmpty() && !busyThisRound;
        busyThisRound &= !after.isEmpty();
        Duration next =
                poll.nextMillis() == null || poll.fellDue() ? Durations.LONGEST : Duration.ofMillis(poll.nextMillis());
        boolean roundUnfinished = !after.isEmpty() || (!idle && ids.isEmpty() && !poll.owed() && !poll.fellDue());
        boolean urgent = (newlyReady > 0 || roundUnfinished) && ids.size() < ENOUGH_ENDPOINTS;
        hurried = urgent && ids.isEmpty();
        // While requests are being answered, looking for more work gets at most a quarter of the time.
        nextPoll = deadline.within(
                urgent ? Durations.since(start).multipliedBy(progress ? 3 : 0) : Durations.min(POLL, next));
        return idle ? next : Duration.ZERO;
    }
}
