package ingestgc.run;

import static ingestgc.db.Tables.LEASE;

import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.Sql;
import ingestgc.db.TransactionProfile;
import ingestgc.time.Cancellation;
import ingestgc.time.Deadline;
import java.time.Duration;
import java.util.Optional;
import java.util.UUID;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Concurrency 1 across machines. It is a row, because a pooler would share a session's advisory lock. Lapsing only
 * lets another run take it: until one does, the holder may renew it, and every write checks whose it is.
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
        Thread renewer = new Thread(this::keep, "lease");
        renewer.setDaemon(true);
        renewer.start();
    }

    /**
     * Waits until the lease is free or has lapsed. Empty once it is seen renewed, since its holder is then alive. A
     * clock that was set back leaves an expiry far ahead, so one life without a renewal counts as lapsed too.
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

    /** The rival's expiry, or nothing if the lease is ours now. */
    private static String take(Database db, UUID holder, String stale) {
        return Sql.of("""
                update ingest_gc.lease set holder = {us}, expires_at = now() + {life}
                where holder is null or holder = {us} or expires_at <= now() or expires_at::text = {stale};
                select case when holder = {us} then '' else expires_at::text end from ingest_gc.lease
                """)
                .with("us", holder)
                .with("life", LIFE)
                .with("stale", stale)
                .one(db, String.class);
    }

    /** The next renewal is the retry of a failed one, and the run itself reports an outage. */
    private void keep() {
        Sql renew = Sql.of("update ingest_gc.lease set expires_at = now() + {life} where holder = {us}")
                .with("life", LIFE)
                .with("us", holder);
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
        Sql.of("update ingest_gc.lease set holder = null where {ours}")
                .with("ours", LEASE.holder.eq(holder))
                .run(db);
    }
}
