package ingestgc.hold;

import static ingestgc.db.Tables.HOLD;
import static ingestgc.db.TransactionProfile.REPORT;
import static org.jooq.impl.DSL.exists;
import static org.jooq.impl.DSL.inline;
import static org.jooq.impl.DSL.selectOne;

import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.ErrorKind;
import ingestgc.db.Pool;
import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import ingestgc.db.Transaction;
import ingestgc.db.TransactionProfile;
import java.util.function.Function;
import org.jooq.Condition;
import org.slf4j.LoggerFactory;

/**
 * Tests for a pause, which suspends collecting jobs and sending webhooks. A pause is stored as a hold of the kind
 * {@code everything}.
 *
 * <p>This class also defines the advisory lock that the {@code pause}, {@code hold} and {@code settings} commands use
 * to wait for transactions that are already in progress.
 */
public final class Pause {
    public static final Condition IS_ON =
            exists(selectOne().from(HOLD).where(HOLD.KIND.eq(inline(Holds.EVERYTHING)), Holds.IN_FORCE));

    /**
     * A statement that takes the advisory lock in shared mode, which makes {@link #awaitTransactionsInProgress} wait
     * for the current transaction. Every transaction that deletes jobs, erases data or claims deliveries starts with
     * this statement. The lock's key is "gcpaused" in ASCII.
     */
    public static final Sql TAKE_SHARED_LOCK =
            Sql.of("select 1 from pg_advisory_xact_lock_shared(x'6763706175736564'::bigint)");

    /** Thrown to abandon work that could not acquire a database lock while a pause was in force. */
    public static final class PausedException extends RuntimeException {}

    private Pause() {}

    /**
     * Returns a view of {@code db} that throws {@link PausedException}, instead of retrying, when a transaction cannot
     * acquire a lock during a pause. Use it for work that is unnecessary during a pause. Operators usually pause for a
     * migration of Agentset's schema, which can keep tables locked for a long time.
     */
    public static Database yielding(Database db) {
        return new Database(db) {
            @Override
            public <T> T transaction(TransactionProfile profile, Function<Transaction, T> work) {
                return recovery().call(() -> {
                    try {
                        return pool().transaction(profile, work);
                    } catch (DatabaseException e) {
                        if (e.kind() == ErrorKind.CONTENTION && isKnownToBeOn(pool())) {
                            throw new PausedException();
                        }
                        throw e;
                    }
                });
            }
        };
    }

    /**
     * Runs work that uses a {@link #yielding} database, and returns normally if the work is abandoned because a table
     * is locked during a pause.
     */
    public static void runOrYield(Runnable work) {
        try {
            work.run();
        } catch (PausedException e) {
            LoggerFactory.getLogger(Pause.class).debug("a table is locked during a pause");
        }
    }

    /**
     * Returns whether a pause is in force, or false if that cannot be read, as before the first run has created the
     * table of holds.
     */
    private static boolean isKnownToBeOn(Pool pool) {
        try {
            return isOn(pool.withoutRetries());
        } catch (DatabaseException e) {
            return false;
        }
    }

    public static boolean isOn(SqlExecutor db) {
        return Sql.of(selectOne().where(IS_ON)).run(db) > 0;
    }

    /**
     * Waits for every transaction in progress that holds {@linkplain #TAKE_SHARED_LOCK the shared advisory lock}. Call
     * this method after committing a hold, a pause or a setting. When it returns, no transaction that could have missed
     * the change is still running.
     */
    public static void awaitTransactionsInProgress(Database db) {
        Sql.of("set local lock_timeout = 0")
                .then(Sql.of("select 1 from pg_advisory_xact_lock(x'6763706175736564'::bigint)"))
                .run(db.withProfile(REPORT));
    }
}
