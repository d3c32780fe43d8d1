package ingestgc.outbox;

import static ingestgc.db.Tables.DELIVERY;
import static ingestgc.db.Tables.EVENT;
import static ingestgc.db.Tables.KNOWN_OWNER;
import static ingestgc.db.TransactionProfile.BRIEF;
import static ingestgc.db.TransactionProfile.LONG_INDEXED;
import static org.jooq.impl.DSL.condition;
import static org.jooq.impl.DSL.trueCondition;

import ingestgc.db.AdaptiveSteps;
import ingestgc.db.Database;
import ingestgc.db.KeysetPager;
import ingestgc.db.Sql;
import ingestgc.db.TransactionProfile;
import ingestgc.hold.Pause;
import ingestgc.rule.Scope;
import ingestgc.time.Durations;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import org.jooq.Condition;
import org.jspecify.annotations.Nullable;

/**
 * Finds the webhook endpoints that have deliveries due to be sent.
 *
 * <p>A pending delivery is marked {@code ready} once it is due. A poll reads only the marked deliveries, so deliveries
 * that are waiting for a retry do not slow it down. If this process is limited to certain customers, a poll examines
 * each of those customers' endpoints instead.
 */
public final class DueEndpoints {
    private static final int MARKED_AT_ONCE = 5_000;

    /**
     * The query for the next page of webhook endpoint ids in selected organizations. It is used when this process is
     * configured to handle only certain customers.
     */
    private static final String OF_SCOPE = """
            select id collate "default" from public."Webhook" w
            where w.id > {after}
              and ("organizationId" in (select organization_id from ingest_gc.owner where {scope})) is true
            order by w.id limit {page}
            """;

    private static final String FIRST_DUE = """
            select page.id as endpoint, least(due_at, now()) as position,
                   case when due_at is not null then ceil(1000 * extract(epoch from
                       greatest(due_at, (select {availableAt} from ingest_gc.endpoint e where id = page.id)) - now()))
                   end as due_in_millis
            from ({page}) page left join lateral (
                select due_at from ingest_gc.delivery
                where state = 'pending' and endpoint_id = page.id and {inScope} and due_at between
                    coalesce(({positions}::jsonb ->> page.id)::timestamptz, '-infinity') and now() + {horizon}
                order by due_at limit 1) first on true
            """;

    /**
     * The result of polling for webhook deliveries that are due.
     *
     * @param endpoints the ids of the endpoints that have deliveries due now
     * @param nextDue the time until the next delivery becomes due
     * @param settingsChanged whether the settings stored in the database have changed since this process read them
     */
    public record Found(List<String> endpoints, Duration nextDue, boolean settingsChanged) {}

    private record FirstDue(
            String endpoint, Instant position, @Nullable Long dueInMillis) {}

    private final Database db;
    private final Scope scope;
    private final Condition settingsAreCurrent;

    /**
     * A cursor for each endpoint, keyed by endpoint id. A search for an endpoint's deliveries skips those that were due
     * before the cursor.
     *
     * <p>The cursor avoids rescanning the start of the index on due time. The entries there are of no use. They are
     * either dead entries for deliveries that were already processed, or entries for customers that this process does
     * not handle.
     */
    private final Map<String, Instant> positions = new HashMap<>();

    /**
     * Creates an instance without querying the database.
     *
     * @param scope the customers whose deliveries to find, already resolved to organization and namespace ids
     * @param settingsAreCurrent a condition that is true while the settings stored in the database are unchanged; once
     *     it is false, no delivery is found or reserved for sending
     */
    public DueEndpoints(Database db, Scope scope, Condition settingsAreCurrent) {
        this.db = db;
        this.scope = scope;
        this.settingsAreCurrent = settingsAreCurrent;
    }

    public Database db() {
        return db;
    }

    Condition settingsAreCurrent() {
        return settingsAreCurrent;
    }

    Instant position(String endpoint) {
        return positions.getOrDefault(endpoint, Instant.EPOCH);
    }

    void advance(Map<String, Instant> nextPositions) {
        positions.putAll(nextPositions);
    }

    /**
     * Returns a condition that matches the rows of {@code ingest_gc.delivery} that this process should send. A process
     * can be configured to handle only certain organizations or namespaces. Otherwise, the condition matches every row.
     */
    Condition deliveryFilter() {
        return isNarrowed()
                ? condition(
                        "exists (select from ingest_gc.event e where e.id = event_id and {0} offset 0)",
                        scope.rowsOf(EVENT))
                : trueCondition();
    }

    /**
     * Returns the transaction settings for reading webhook deliveries. The timeout is longer if this process is limited
     * to certain customers, because one endpoint can serve several namespaces, and a read may have to skip a large
     * backlog from the excluded namespaces.
     */
    TransactionProfile profile() {
        return isNarrowed() ? LONG_INDEXED : BRIEF;
    }

    private boolean isNarrowed() {
        return !scope.equals(Scope.ALL);
    }

    /**
     * Returns the endpoints that have deliveries due now, and the time until the next delivery becomes due. No
     * endpoints are returned while ingest-gc is paused.
     *
     * @param horizon how far ahead to look; a delivery that becomes due later than this may be ignored
     */
    public Found poll(Duration horizon) {
        try {
            return find(horizon);
        } catch (Pause.PausedException e) {
            return new Found(List.of(), Durations.MAX, false);
        }
    }

    private Found find(Duration horizon) {
        record Outlook(
                boolean paused,
                boolean settingsChanged,
                @Nullable Long retryInMillis) {}
        Sql outlook = Sql.of("""
                select {paused} as paused, not {current} as settings_changed,
                       (select ceil(extract(epoch from due_at - now()) * 1000) from ingest_gc.delivery
                        where state = 'pending' and not ready and {everyone}
                        order by due_at limit 1) as retry_in_millis""")
                .with("paused", Pause.IS_ON)
                .with("current", settingsAreCurrent)
                .with("everyone", !isNarrowed());
        Outlook next = outlook.one(db, Outlook.class);
        if (next.paused() || next.settingsChanged()) {
            return new Found(List.of(), Durations.MAX, next.settingsChanged());
        } else if (next.retryInMillis() != null && next.retryInMillis() <= 0) {
            next = AdaptiveSteps.withMaxRows(MARKED_AT_ONCE)
                    .next(limit -> Outbox.markDueAsReady(limit).then(outlook).one(db, Outlook.class));
        }

        // A transaction that deletes jobs can commit a delivery whose due time an earlier search has already passed, so
        // search from the beginning again. A poll that is limited to certain customers keeps its positions, because
        // skipping the other customers' deliveries again would cost too much.
        if (!isNarrowed()) {
            positions.clear();
        }
        List<String> endpoints = new ArrayList<>();
        long nextDue = Objects.requireNonNullElse(next.retryInMillis(), Durations.MAX.toMillis());
        for (FirstDue first : KeysetPager.<FirstDue>rows(Endpoints.PAGE, last -> page(last, horizon))
                .toList()) {
            positions.put(first.endpoint(), first.position());
            if (first.dueInMillis() != null && first.dueInMillis() <= 0) {
                endpoints.add(first.endpoint());
            } else if (first.dueInMillis() != null) {
                nextDue = Math.min(nextDue, first.dueInMillis());
            }
        }
        return new Found(endpoints, Duration.ofMillis(Math.max(0, nextDue)), false);
    }

    private List<FirstDue> page(Optional<FirstDue> last, Duration horizon) {
        String after = last.map(FirstDue::endpoint).orElse("");
        Sql page = isNarrowed()
                ? Sql.of(OF_SCOPE)
                        .with("after", after)
                        .with("scope", scope.rowsOf(KNOWN_OWNER))
                        .with("page", Endpoints.PAGE)
                : Endpoints.idsWith(condition(DELIVERY.READY), after);
        Sql known = Sql.of("(select jsonb_object({endpoints}, {times}))")
                .with("endpoints", positions.keySet())
                .with("times", positions.values(), Instant::toString);
        return Sql.of(FIRST_DUE)
                .with("page", page)
                .with("availableAt", Endpoints.AVAILABLE_AT)
                .with("positions", known)
                .with("horizon", horizon)
                .with("inScope", deliveryFilter())
                .list(db.withProfile(profile()), FirstDue.class);
    }
}
