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
 * A time-limited lock that allows only one ingest-gc run to delete jobs at a time, across all machines. The lease is a
 * table row rather than a session-level advisory lock, because a connection pooler shares sessions between clients. The
 * run that holds the lease renews it in the background. An expired lease can still be renewed, until another run takes
 * it.
 *
 * <p>A run that has lost the lease must stop making changes. Each transaction that deletes jobs therefore starts by
 * checking that its run still holds the lease. Transactions that save the position of the job scan or correct one of
 * Agentset's counters also lock the lease's row, using {@link #fence}.
 */
public final class Lease implements AutoCloseable {
    /**
     * A subquery for the id of the run that holds the lease, even if the lease has expired. The value is null if the
     * lease has been released or was never taken.
     */
    public static final Field<UUID> HOLDER = field(select(LEASE.HOLDER).from(LEASE));

    /**
     * A subquery for the id of the run that holds the lease. Unlike {@link #HOLDER}, the value is null if the lease has
     * expired.
     */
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
     * Acquires the lease for the run {@code holder}, unless another run holds it and is still renewing it. If another
     * run holds the lease, this method waits for the lease to be released or to expire. Returns empty as soon as the
     * other run renews the lease, or when the deadline passes.
     *
     * <p>A lease that is not renewed for {@link #LIFETIME} is treated as expired, whatever its stored expiry time. That
     * time can be far in the future if the server's clock has been set back.
     */
    public static Optional<Lease> acquire(Database db, UUID holder, Deadline deadline) {
        return acquire(
                db,
                holder,
                deadline,
                () -> LOG.info("another run holds the lease; waiting to see whether it is renewed or expires"));
    }

    /**
     * Acquires the lease for the run {@code holder}, waiting for as long as another run holds it. Returns empty only if
     * the deadline passes first.
     */
    public static Optional<Lease> await(Database db, UUID holder, Deadline deadline) {
        Optional<Lease> lease = acquire(
                db, holder, deadline, () -> LOG.info("another run holds the lease; waiting for that run to end"));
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

    /**
     * Tries once to take the lease, the lock that lets one run at a time delete jobs. The attempt succeeds if the lease
     * is free, has expired or already belongs to {@code holder}.
     *
     * @param stale the expiry time of a lease that appears to be abandoned, because its run has stopped renewing it. If
     *     the expiry time is still the same, the lease is treated as expired.
     * @return empty on success, or the expiry time of the other run's lease on failure
     */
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
     * Returns a SQL condition that is true if {@code run} holds the lease. The lease is the lock that lets only one run
     * at a time delete jobs or correct counters. The condition also locks the lease's row, so no other run can take the
     * lease before the transaction ends.
     */
    public static Condition fence(UUID run) {
        return exists(selectOne().from(LEASE).where(LEASE.HOLDER.eq(run)).forShare());
    }

    /**
     * Renews the lease every second until it is released. A failed renewal is not retried, because the next renewal
     * follows a second later.
     */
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
