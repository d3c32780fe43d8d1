package ingestgc.outbox;

import static ingestgc.db.ServerTime.NOW;
import static ingestgc.db.Tables.DELIVERY;
import static org.jooq.impl.DSL.select;
import static org.jooq.impl.DSL.trueCondition;

import ingestgc.db.Database;
import ingestgc.db.GaveUpException;
import ingestgc.db.Sql;
import ingestgc.time.Deadline;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Objects;
import java.util.function.Function;
import org.jooq.Condition;
import org.jooq.impl.DSL;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Waits for webhook requests in flight to end, in all ingest-gc processes.
 *
 * <p>The requests of other processes are visible through the database. A process stores a time-limited reservation (a
 * {@link Claim}) before it sends each request. A request is known to have ended once its result is stored or its
 * reservation has expired.
 */
public final class ActiveClaims {
    private static final Logger LOG = LoggerFactory.getLogger(ActiveClaims.class);

    private ActiveClaims() {}

    /**
     * Waits until the webhook requests that are in flight in any process have ended. To prevent new requests from
     * starting afterwards, the caller must first commit a pause. After a change of the stored settings has been
     * committed, new requests use the new values.
     */
    public static void awaitAll(Database db, Deadline deadline) {
        await(db, trueCondition(), deadline);
    }

    /** Waits until no webhook request is in flight for any delivery that was cancelled with {@code cause}. */
    public static void awaitCancelled(Database db, CancelCause cause, Deadline deadline) {
        await(db, DELIVERY.CAUSE.eq(cause.literal()), deadline);
    }

    /**
     * Waits until the webhook requests in flight for the deliveries that match {@code covered} have ended. A request
     * has ended when its {@link Claim} has been released or has expired. This method waits no longer than it takes for
     * the current claims to expire.
     *
     * @throws GaveUpException if the deadline passes first
     */
    private static void await(Database db, Condition covered, Deadline deadline) {
        record Active(int claims, @Nullable Instant lastExpiry) {}
        Function<Condition, Active> look = older -> Sql.of(select(
                                DSL.count().as("claims"),
                                DSL.max(DELIVERY.DUE_AT).as("last_expiry"))
                        .from(DELIVERY)
                        .where(
                                DELIVERY.CLAIM.isNotNull(),
                                Sql.filterOnly(DSL.and(DELIVERY.DUE_AT.gt(NOW), covered, older))))
                .one(db, Active.class);
        Active active = look.apply(trueCondition());
        Instant lastExpiry = Objects.requireNonNullElse(active.lastExpiry(), Instant.EPOCH);
        for (int looks = 1; active.claims() > 0; looks++) {
            if (looks == 10) {
                LOG.info(
                        "waiting for {} webhook requests in flight, until {} at the latest",
                        active.claims(),
                        lastExpiry.truncatedTo(ChronoUnit.SECONDS));
            }
            if (!deadline.sleep(Duration.ofMillis(100))) {
                throw new GaveUpException("the change was committed, but " + active.claims()
                        + " webhook requests may still be in flight until " + lastExpiry);
            }
            active = look.apply(DELIVERY.DUE_AT.le(lastExpiry));
        }
    }
}
