package ingestgc.db;

import static ingestgc.db.ServerTime.NOW;
import static ingestgc.db.TransactionProfile.BRIEF;
import static org.jooq.impl.DSL.select;

import java.time.Instant;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import java.util.function.Supplier;

/** The database as one run or command sees it: the connection pool, with that run's budget for retries. */
public class Database implements SqlExecutor {
    private final Pool pool;
    private final Recovery recovery;

    private final Map<Class<?>, Object> facts;

    public Database(Pool pool, Recovery recovery) {
        this.pool = pool;
        this.recovery = recovery;
        this.facts = new ConcurrentHashMap<>();
    }

    /** For another view of the same database, which shares all that this one knows. */
    protected Database(Database same) {
        this.pool = same.pool;
        this.recovery = same.recovery;
        this.facts = same.facts;
    }

    /**
     * A fact about the catalog, which a command reads only once. A check that guards a batch or a claim must read it
     * afresh.
     */
    public <T> T cachedFact(Class<T> type, Supplier<T> read) {
        if (!facts.containsKey(type)) {
            facts.put(type, read.get());
        }
        return type.cast(Objects.requireNonNull(facts.get(type)));
    }

    /** After the catalog may have changed. */
    public void clearCachedFacts() {
        facts.clear();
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
    public Response execute(Sql sql) {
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
        return new Database(this) {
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
