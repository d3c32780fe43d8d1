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

/**
 * Provides database access for one run or command. It combines the connection pool with a {@link Recovery}, which
 * retries failed transactions within a time limit.
 */
public class Database implements SqlExecutor {
    private final Pool pool;
    private final Recovery recovery;

    private final Map<Class<?>, Object> facts;

    public Database(Pool pool, Recovery recovery) {
        this.pool = pool;
        this.recovery = recovery;
        this.facts = new ConcurrentHashMap<>();
    }

    /**
     * Creates an instance that shares the connection pool, the retry state and the {@link #cachedFact} cache of another
     * instance, {@code same}.
     */
    protected Database(Database same) {
        this.pool = same.pool;
        this.recovery = same.recovery;
        this.facts = same.facts;
    }

    /**
     * Returns the cached value of the given type, calling {@code read} to load it on first use. The cache is for
     * information from the system catalog that a command needs to read only once. Do not use it for the safety checks
     * that are made before deleting jobs or sending webhooks, because those checks need current values.
     */
    public <T> T cachedFact(Class<T> type, Supplier<T> read) {
        if (!facts.containsKey(type)) {
            facts.put(type, read.get());
        }
        return type.cast(Objects.requireNonNull(facts.get(type)));
    }

    /**
     * Discards the values cached by {@link #cachedFact}. Call this method whenever the system catalog may have changed,
     * such as after a migration.
     */
    public void clearCachedFacts() {
        facts.clear();
    }

    public Pool pool() {
        return pool;
    }

    public Recovery recovery() {
        return recovery;
    }

    /**
     * Runs {@code work} in a transaction, and retries the transaction after an outage or a lock timeout. The work must
     * be safe to repeat.
     */
    public <T> T transaction(TransactionProfile profile, Function<Transaction, T> work) {
        return recovery.call(() -> pool.transaction(profile, work));
    }

    @Override
    public Response execute(Sql sql) {
        return withProfile(BRIEF).execute(sql);
    }

    /** Returns an executor that runs each statement in a separate transaction with the given profile. */
    public SqlExecutor withProfile(TransactionProfile profile) {
        return sql -> transaction(profile, tx -> tx.andCommit().execute(sql));
    }

    /**
     * Returns whether statements are sent to the database. The result is false only for the stand-in that
     * {@link #withoutIngestGcTables} returns when the {@code ingest_gc} tables do not exist.
     */
    public boolean hasIngestGcTables() {
        return true;
    }

    /**
     * Returns a stand-in for this database, for use when the {@code ingest_gc} tables have not been created yet. A
     * statement executed on the stand-in returns no rows and is not sent to the server.
     */
    public Database withoutIngestGcTables() {
        return new Database(this) {
            @Override
            public SqlExecutor withProfile(TransactionProfile profile) {
                return sql -> Transaction.noRows(0);
            }

            @Override
            public boolean hasIngestGcTables() {
                return false;
            }
        };
    }

    /**
     * Returns the current time on the database server. Cutoff times, such as the one that decides which jobs are old
     * enough to delete, are based on the server's clock.
     */
    public Instant now() {
        return Sql.of(select(NOW)).one(this, Instant.class);
    }
}
