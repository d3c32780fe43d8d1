package ingestgc.lease;

import static ingestgc.db.ServerTime.NOW;
import static ingestgc.db.Tables.LEASE;
import static org.jooq.impl.DSL.exists;
import static org.jooq.impl.DSL.falseCondition;
import static org.jooq.impl.DSL.field;
import static org.jooq.impl.DSL.select;
import static org.jooq.impl.DSL.selectOne;
import static org.jooq.impl.DSL.update;

import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.ServerTime;
import ingestgc.db.Sql;
import ingestgc.time.Cancellation;
import ingestgc.time.Deadline;
import java.time.Duration;
import java.time.Instant;
import java.util.Optional;
import java.util.UUID;
import org.jooq.Condition;
import org.jooq.Field;
import org.jooq.impl.DSL;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Lets only one run collect at a time, across machines. It is a row, because a pooler would share a session's advisory
 * lock with other clients. A lease that has expired can be taken by another run, and until then its holder may renew
 * it. Work is fenced: a batch checks at its start that its run is still the holder, and a move of the cursor or a fix
 * of a counter also locks the row, with {@link #fence}.
 */
public final class Lease implements AutoCloseable {
    /** The id of the run that took the lease last and has not released it, or null. */
    public static final Field<UUID> HOLDER = field(select(LEASE.HOLDER).from(LEASE));

    /** The same, but null if the lease has expired. */
    public static final Field<UUID> LIVE_HOLDER =
            field(select(LEASE.HOLDER).from(LEASE).where(LEASE.EXPIRES_AT.gt(NOW)));

    private static final Logger LOG = LoggerFactory.getLogger(Lease.class);
    private static final Duration LIFETIME = Duration.ofSeconds(10);
    private static final Duration RENEWAL = Duration.ofSeconds(1);
    private static final Duration POLL = Duration.ofMillis(200);

    private final Database db;
    private final UUID holder;
    private final Cancellation released = new Cancellation();

    private Lease(Database db, UUID holder) {
        this.db = db;
        this.holder = holder;
        Thread renewer = new Thread(this::renewUntilReleased, "lease");
        renewer.setDaemon(true);
        renewer.start();
    }

    /**
     * Waits until the lease is free or has expired. Returns empty as soon as it sees a renewal, since the holder is
     * then alive. A clock that was set back leaves an expiry far ahead, so a lease that is not renewed for its whole
     * lifetime counts as expired too.
     */
    public static Optional<Lease> acquire(Database db, UUID holder, Deadline deadline) {
        return acquire(
                db,
                holder,
                deadline,
                () -> LOG.info("another run holds the lease; waiting to see it renewed or lapsed"));
    }

    /** Waits for as long as another run has the lease. Returns empty only if the deadline comes first. */
    public static Optional<Lease> await(Database db, UUID holder, Deadline deadline) {
        Optional<Lease> lease =
                acquire(db, holder, deadline, () -> LOG.info("another run holds the lease; waiting for it to end"));
        while (lease.isEmpty() && !deadline.isOver()) {
            lease = acquire(db, holder, deadline, () -> {});
        }
        return lease;
    }

    private static Optional<Lease> acquire(Database db, UUID holder, Deadline deadline, Runnable beforeWaiting) {
        Optional<Instant> firstSeen = takeOrGetExpiry(db, holder, Optional.empty());
        Optional<Instant> expiry = firstSeen;
        Deadline lifetime = deadline.untilCancelled().within(LIFETIME);
        if (expiry.isPresent()) {
            beforeWaiting.run();
        }
        while (expiry.isPresent() && expiry.equals(firstSeen) && deadline.sleep(POLL)) {
            expiry = takeOrGetExpiry(db, holder, firstSeen.filter(stale -> lifetime.isOver()));
        }
        return expiry.isEmpty() ? Optional.of(new Lease(db, holder)) : Optional.empty();
    }

    /** Takes the lease if it is free, has expired or still has the stale expiry. If not, returns its expiry. */
    private static Optional<Instant> takeOrGetExpiry(Database db, UUID holder, Optional<Instant> stale) {
        Condition free = DSL.or(
                LEASE.HOLDER.isNull(),
                LEASE.HOLDER.eq(holder),
                LEASE.EXPIRES_AT.le(NOW),
                stale.map(LEASE.EXPIRES_AT::eq).orElse(falseCondition()));
        Sql take = Sql.of(update(LEASE)
                        .set(LEASE.HOLDER, holder)
                        .set(LEASE.EXPIRES_AT, ServerTime.after(LIFETIME))
                        .where(free))
                .then(select(LEASE.HOLDER, LEASE.EXPIRES_AT).from(LEASE));
        record Row(@Nullable UUID holder, Instant expiresAt) {}
        Row lease = take.one(db, Row.class);
        return holder.equals(lease.holder()) ? Optional.empty() : Optional.of(lease.expiresAt());
    }

    /**
     * True while this run has the lease. It also locks the lease's row, so no other run can take over before the
     * transaction ends.
     */
    public static Condition fence(UUID run) {
        return exists(selectOne().from(LEASE).where(LEASE.HOLDER.eq(run)).forShare());
    }

    /** A failed renewal is not retried, since the next one follows in a second. */
    private void renewUntilReleased() {
        Sql renew = Sql.of(
                update(LEASE).set(LEASE.EXPIRES_AT, ServerTime.after(LIFETIME)).where(LEASE.HOLDER.eq(holder)));
        while (released.sleep(RENEWAL)) {
            try {
                renew.run(db.pool().withoutRetries());
            } catch (DatabaseException e) {
                LOG.debug("the lease was not renewed: {}", e.getMessage());
            }
        }
    }

    @Override
    public void close() {
        released.cancel();
        Sql.of(update(LEASE).setNull(LEASE.HOLDER).where(LEASE.HOLDER.eq(holder)))
                .run(db);
    }
}
