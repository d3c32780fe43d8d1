package ingestgc.run;

import static ingestgc.db.ServerTime.NOW;
import static ingestgc.db.Tables.LEASE;
import static org.jooq.impl.DSL.select;
import static org.jooq.impl.DSL.update;

import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.ServerTime;
import ingestgc.db.Sql;
import ingestgc.db.TransactionProfile;
import ingestgc.time.Cancellation;
import ingestgc.time.Deadline;
import java.time.Duration;
import java.util.Optional;
import java.util.UUID;
import org.jooq.Condition;
import org.jooq.Field;
import org.jooq.impl.DSL;
import org.jooq.impl.SQLDataType;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Lets only one run collect at a time, across machines. It is a row, because a pooler would share a session's advisory
 * lock with other clients. A lease that has expired can be taken by another run, and until then its holder may renew
 * it. Every batch and every move of the cursor is fenced: it checks that its run is still the holder.
 */
public final class Lease implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Lease.class);
    private static final Duration LIFE = Duration.ofSeconds(10);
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
     * life counts as expired too.
     */
    public static Optional<Lease> acquire(Database db, UUID holder, Deadline deadline) {
        String firstSeen = take(db, holder, "");
        String expiry = firstSeen;
        Deadline life = deadline.untilCancelled().within(LIFE);
        if (!expiry.isEmpty()) {
            LOG.info("another run holds the lease; waiting to see it renewed or lapsed");
        }
        while (!expiry.isEmpty() && expiry.equals(firstSeen) && deadline.sleep(POLL)) {
            expiry = take(db, holder, life.isOver() ? firstSeen : "");
        }
        return expiry.isEmpty() ? Optional.of(new Lease(db, holder)) : Optional.empty();
    }

    /** Takes the lease if it can. Returns an empty text if it did, and otherwise the other holder's expiry. */
    private static String take(Database db, UUID holder, String stale) {
        Field<String> expiry = LEASE.EXPIRES_AT.cast(SQLDataType.CLOB);
        Condition free =
                DSL.or(LEASE.HOLDER.isNull(), LEASE.HOLDER.eq(holder), LEASE.EXPIRES_AT.le(NOW), expiry.eq(stale));
        return Sql.of(update(LEASE)
                        .set(LEASE.HOLDER, holder)
                        .set(LEASE.EXPIRES_AT, ServerTime.after(LIFE))
                        .where(free))
                .then(Sql.of(select(DSL.when(LEASE.HOLDER.eq(holder), "").otherwise(expiry))
                        .from(LEASE)))
                .one(db, String.class);
    }

    /**
     * Renews the lease until it is released. A failed renewal is not retried, since the next one follows in a second.
     */
    private void renewUntilReleased() {
        Sql renew = Sql.of(
                update(LEASE).set(LEASE.EXPIRES_AT, ServerTime.after(LIFE)).where(LEASE.HOLDER.eq(holder)));
        while (released.sleep(RENEWAL)) {
            try {
                db.pool().transaction(TransactionProfile.BRIEF, tx -> renew.run(tx));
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
