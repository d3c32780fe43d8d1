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
 * Finds the endpoints that have something to send. A pending delivery is marked {@code ready} once it is due, and a
 * poll looks only at those, so the endpoints that wait for a retry cost nothing. A poll for some customers looks at
 * just their endpoints.
 */
public final class DueEndpoints {
    private static final int MARKED_AT_ONCE = 5_000;

    /** The next page of the endpoints of the scope's organizations. */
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
     * The endpoints that are due now, and how long it is until anything else is, and whether the settings have changed.
     */
    public record Found(List<String> endpoints, Duration nextDue, boolean settingsChanged) {}

    private record FirstDue(
            String endpoint, Instant position, @Nullable Long dueInMillis) {}

    private final Database db;
    private final Scope scope;
    private final Condition settingsAreCurrent;

    /**
     * For each endpoint, the due time at which the next read of its deliveries starts. That skips the index entries
     * which earlier claims have left behind, and the deliveries that are outside the scope.
     */
    private final Map<String, Instant> positions = new HashMap<>();

    /**
     * Nothing is read yet.
     *
     * @param scope with its ids resolved
     * @param settingsAreCurrent once this is false, nothing is found or claimed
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

    void advance(Map<String, Instant> reached) {
        positions.putAll(reached);
    }

    /** Over {@code ingest_gc.delivery}: its event is in the scope. */
    Condition deliveryFilter() {
        return isNarrowed()
                ? condition(
                        "exists (select from ingest_gc.event e where e.id = event_id and {0} offset 0)",
                        scope.rowsOf(EVENT))
                : trueCondition();
    }

    /** A namespace's deliveries may be behind very many of its sibling's at one endpoint, so that gets more time. */
    TransactionProfile profile() {
        return isNarrowed() ? LONG_INDEXED : BRIEF;
    }

    private boolean isNarrowed() {
        return !scope.equals(Scope.ALL);
    }

    /** During a pause it finds nothing. It need not notice a delivery that falls due after the horizon. */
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

        // A batch can commit deliveries behind a position. Only a narrowed poll cannot afford to look there again.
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
                .list(db.under(profile()), FirstDue.class);
    }
}
