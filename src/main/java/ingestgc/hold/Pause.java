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
 * Checks whether an operator has paused ingest-gc. During a pause, ingest-gc deletes no jobs and sends no webhooks. A
 * pause is stored as a row of {@code ingest_gc.hold} with the kind {@code everything}.
 *
 * <p>This class also defines an advisory lock. The {@code pause}, {@code hold} and {@code settings} commands use the
 * lock to wait for transactions that are already in progress.
 */
public final class Pause {
    public static final Condition IS_ON =
            exists(selectOne().from(HOLD).where(HOLD.KIND.eq(inline(Holds.EVERYTHING)), Holds.IN_FORCE));

    /**
     * A statement that takes a shared advisory lock, so that the {@code pause}, {@code hold} and {@code settings}
     * commands wait for the current transaction to end (see {@link #awaitTransactionsInProgress}). Every transaction
     * that deletes jobs, erases customer data or reserves webhook deliveries for sending starts with this statement.
     * The lock's key is "gcpaused" in ASCII.
     */
    public static final Sql TAKE_SHARED_LOCK =
            Sql.of("select 1 from pg_advisory_xact_lock_shared(x'6763706175736564'::bigint)");

    /**
     * Signals that a transaction could not get a database lock while ingest-gc was paused. Operators usually pause
     * ingest-gc to migrate Agentset's schema, and a migration can lock tables for a long time. The transaction is
     * therefore not retried.
     *
     * @see #yielding
     */
    public static final class PausedException extends RuntimeException {}

    private Pause() {}

    /**
     * Returns a view of {@code db} that gives up on locked tables while an operator has paused ingest-gc. Operators
     * usually pause ingest-gc to migrate Agentset's schema, and a migration can lock tables for a long time.
     *
     * <p>Normally, a transaction that cannot get a lock is retried. During a pause, the view throws
     * {@link PausedException} instead. Use the view only for work that can wait until the pause ends.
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
     * Runs {@code work}, and ignores any {@link PausedException}. A database returned by {@link #yielding} throws that
     * exception if it finds a table locked while ingest-gc is paused.
     */
    public static void runOrYield(Runnable work) {
        try {
            work.run();
        } catch (PausedException e) {
            LoggerFactory.getLogger(Pause.class).debug("a table is locked during a pause");
        }
    }

    /**
     * Returns whether ingest-gc is paused, or false if the query fails. For example, the query fails before the first
     * run, because the table that stores pauses does not exist yet.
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
     * Waits for the transactions in progress that have executed {@link #TAKE_SHARED_LOCK}, such as those that delete
     * jobs. Call this method after committing a new hold, a pause or a change to the stored settings. Transactions that
     * started earlier may not have seen the change, and they have all ended when this method returns.
     */
    public static void awaitTransactionsInProgress(Database db) {
        Sql.of("set local lock_timeout = 0")
                .then(Sql.of("select 1 from pg_advisory_xact_lock(x'6763706175736564'::bigint)"))
                .run(db.withProfile(REPORT));
    }
}
