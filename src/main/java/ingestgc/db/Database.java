package ingestgc.db;

import static ingestgc.db.ServerTime.NOW;
import static ingestgc.db.TransactionProfile.BRIEF;
import static org.jooq.impl.DSL.select;

import java.time.Instant;
import java.util.function.Function;

/** The database as one run or command sees it: the connection pool, with that run's budget for retries. */
public class Database implements SqlExecutor {
    private final Pool pool;
    private final Recovery recovery;

    public Database(Pool pool, Recovery recovery) {
        this.pool = pool;
        this.recovery = recovery;
    }

    public Pool pool() {
        return pool;
    }

    public Recovery recovery() {
        return recovery;
    }

    /** Runs work that is safe to repeat, and retries it through an outage. */
    public <T> T transaction(TransactionProfile profile, Function<Transaction, T> work) {
        return recovery.call(() -> pool.transaction(profile, work));
    }

    @Override
    public Answer execute(Sql sql) {
        return under(BRIEF).execute(sql);
    }

    /** Runs each statement in a transaction of its own that has this profile. */
    public SqlExecutor under(TransactionProfile profile) {
        return sql -> transaction(profile, tx -> tx.andCommit().execute(sql));
    }

    /** False for {@link #withoutOurTables}. */
    public boolean hasOurTables() {
        return true;
    }

    /**
     * Stands in for tables of ours that have not been created yet. A statement that is run on it is not sent, and finds
     * no rows.
     */
    public Database withoutOurTables() {
        return new Database(pool, recovery) {
            @Override
            public SqlExecutor under(TransactionProfile profile) {
                return sql -> Transaction.noRows(0);
            }

            @Override
            public boolean hasOurTables() {
                return false;
            }
        };
    }

    /** The database's clock, which decides every cutoff. */
    public Instant now() {
        return Sql.of(select(NOW)).one(this, Instant.class);
    }
}
