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
 * The pause, and the advisory lock by which {@code pause}, {@code hold} and {@code settings} wait for the transactions
 * that are already in progress. A pause is stored as a hold on everything.
 */
public final class Pause {
    public static final Condition IS_ON =
            exists(selectOne().from(HOLD).where(HOLD.KIND.eq(inline(Holds.EVERYTHING)), Holds.IN_FORCE));

    /**
     * Takes the lock in shared mode. Every transaction that deletes, erases or claims starts with it. The key is
     * "gcpaused" in ASCII.
     */
    public static final Sql TAKE_SHARED_LOCK =
            Sql.of("select 1 from pg_advisory_xact_lock_shared(x'6763706175736564'::bigint)");

    /** Ends work that was waiting for a lock when there was a pause. */
    public static final class PausedException extends RuntimeException {}

    private Pause() {}

    /**
     * The same database, for work that a pause makes needless. It does not retry a locked table during one, since the
     * usual reason for a pause is a migration of Agentset's.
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

    /** Runs work on a {@link #yielding} database, and abandons the work if a table is locked during a pause. */
    public static void runOrYield(Runnable work) {
        try {
            work.run();
        } catch (PausedException e) {
            LoggerFactory.getLogger(Pause.class).debug("a table is locked during a pause");
        }
    }

    /** Before the first run there is no table to ask. */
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

    /** Waits for every transaction that could have missed a hold, a pause or a setting which is now committed. */
    public static void awaitTransactionsInProgress(Database db) {
        Sql.of("set local lock_timeout = 0")
                .then(Sql.of("select 1 from pg_advisory_xact_lock(x'6763706175736564'::bigint)"))
                .run(db.under(REPORT));
    }
}
