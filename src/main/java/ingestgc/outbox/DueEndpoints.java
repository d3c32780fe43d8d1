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
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import org.jooq.Condition;
import org.jspecify.annotations.Nullable;

/**
 * Finds the endpoints that have something to send. A pending delivery is marked {@code ready} once it is due, and a poll looks
 * only at those, so the endpoints that wait for a retry cost nothing. A poll for some customers looks at just their endpoints.
 *
 * @param scope with its ids resolved
 * @param settingsAreCurrent once this is false, nothing is found or claimed
 */
public record DueEndpoints(Database db, Scope scope, Condition settingsAreCurrent) {
    private static final int MARKED_AT_ONCE = 5_000;

    /** The next page of the endpoints of the scope's organizations. */
    private static final String OF_SCOPE = """
            select id collate "default" from public."Webhook" w
            where w.id > {after} and ("organizationId" in (select organization_id from ingest_gc.owner where {scope})) is true
            order by w.id limit {page}
            """;

    private static final String FIRST_DUE = """
            select page.id as endpoint, due_at as due_from,
                   ceil(extract(epoch from greatest(due_at, (select wait_until from ingest_gc.endpoint where id = page.id)) - now()) * 1000) as due_in_millis
            from ({page}) page left join lateral (
                select due_at from ingest_gc.delivery where state = 'pending' and endpoint_id = page.id and {deliveryFilter}
                order by due_at limit 1) first on true
            """;

    /**
     * An endpoint's place in the queue.
     *
     * @param dueFrom its next claim starts at the deliveries that fell due at this time, and so skips the index entries that
     *     the earlier ones have left behind
     */
    public record Turn(String endpoint, Instant dueFrom) {}

    /** The endpoints that are due now, and how long it is until anything else is, and whether the settings have changed. */
    public record Found(List<Turn> turns, Duration nextDue, boolean outdated) {}

    private record FirstDue(String endpoint, @Nullable Instant dueFrom, long dueInMillis) {}

    /** Over {@code ingest_gc.delivery}: its event is in the scope. */
    public Condition deliveryFilter() {
        return isNarrowed()
                ? condition(
                        "exists (select from ingest_gc.event e where e.id = event_id and {0} offset 0)",
                        scope.rowsOf(EVENT))
                : trueCondition();
    }

    /** A namespace's deliveries may be behind very many of its sibling's at one endpoint, so that gets more time. */
    public TransactionProfile profile() {
        return isNarrowed() ? LONG_INDEXED : BRIEF;
    }

    private boolean isNarrowed() {
        return !scope.equals(Scope.ALL);
    }

    /** During a pause it finds nothing. */
    public Found poll() {
        record Outlook(
                boolean paused, boolean outdated, @Nullable Long retryInMillis) {}
        Sql outlook = Sql.of("""
                select {paused} as paused, not {current} as outdated, (select ceil(extract(epoch from due_at - now()) * 1000) from ingest_gc.delivery
                                            where state = 'pending' and not ready and {everyone} order by due_at limit 1) as retry_in_millis""")
                .with("paused", Pause.IS_ON)
                .with("current", settingsAreCurrent)
                .with("everyone", !isNarrowed());
        Outlook next = outlook.one(db, Outlook.class);
        if (next.paused() || next.outdated()) {
            return new Found(List.of(), Durations.LONGEST, next.outdated());
        } else if (next.retryInMillis() != null && next.retryInMillis() <= 0) {
            next = AdaptiveSteps.ofAtMost(MARKED_AT_ONCE)
                    .next(limit -> Outbox.markDueAsReady(limit).then(outlook).one(db, Outlook.class));
        }

        List<Turn> turns = new ArrayList<>();
        long nextDue = Objects.requireNonNullElse(next.retryInMillis(), Durations.LONGEST.toMillis());
        for (FirstDue first : KeysetPager.rows(Endpoints.PAGE, this::page).toList()) {
            if (first.dueFrom() != null && first.dueInMillis() <= 0) {
                turns.add(new Turn(first.endpoint(), first.dueFrom()));
            } else if (first.dueFrom() != null) {
                nextDue = Math.min(nextDue, first.dueInMillis());
            }
        }
        return new Found(turns, Duration.ofMillis(Math.max(0, nextDue)), false);
    }

    private List<FirstDue> page(Optional<FirstDue> last) {
        String after = last.map(FirstDue::endpoint).orElse("");
        Sql page = isNarrowed()
                ? Sql.of(OF_SCOPE)
                        .with("after", after)
                        .with("scope", scope.rowsOf(KNOWN_OWNER))
                        .with("page", Endpoints.PAGE)
                : Endpoints.idsWith(condition(DELIVERY.READY), after);
        return Sql.of(FIRST_DUE)
                .with("page", page)
                .with("deliveryFilter", deliveryFilter())
                .list(db.under(profile()), FirstDue.class);
    }
}
