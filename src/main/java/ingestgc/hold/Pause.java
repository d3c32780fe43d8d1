package ingestgc.hold;

import ingestgc.db.Database;
import ingestgc.db.Session;
import ingestgc.db.Sql;
import ingestgc.db.TransactionProfile;

/**
 * The pause, and the advisory lock by which {@code pause} and {@code hold} wait for transactions that are already
 * under way.
 */
public final class Pause {
    /** Over {@code ingest_gc.hold}. */
    public static final Sql IN_FORCE = Sql.of("(until is null or until > clock_timestamp())");

    public static final Sql IS_ON = Sql.of(
                    "exists (select from ingest_gc.hold where kind = 'everything' and {inForce})")
            .with("inForce", IN_FORCE);

    /**
     * Takes the lock in shared mode. Every transaction that deletes, erases or claims starts with it. The key is
     * "gcpaused" in ASCII.
     */
    public static final Sql SHARED_LOCK =
            Sql.of("select 1 from pg_advisory_xact_lock_shared(x'6763706175736564'::bigint)");

    private Pause() {}

    public static boolean isOn(Session db) {
        return Sql.of("select {on}").with("on", IS_ON).one(db, Boolean.class);
    }

    /** Returns when every transaction has ended that could have missed a hold which is now committed. */
    public static void awaitThoseUnderWay(Database db) {
        Sql.of("set local lock_timeout = 0; select 1 from pg_advisory_xact_lock(x'6763706175736564'::bigint)")
                .run(db.under(TransactionProfile.REPORT));
    }
}
