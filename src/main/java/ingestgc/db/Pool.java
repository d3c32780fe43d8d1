package ingestgc.db;

import static ingestgc.db.TransactionProfile.BRIEF;

import com.zaxxer.hikari.HikariDataSource;
import ingestgc.connect.ConnectionSettings;
import ingestgc.connect.Login;
import ingestgc.time.Durations;
import ingestgc.time.Futures;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTransientConnectionException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import java.util.function.Predicate;
import org.postgresql.PGConnection;

/**
 * The database connection pool of this process. Connections are opened on demand. The pool never retries a failed
 * transaction; {@link Recovery} is responsible for retries.
 */
public final class Pool implements AutoCloseable {
    private final HikariDataSource connections = new HikariDataSource();
    private final Map<Connection, TransactionProfile> inUse = new ConcurrentHashMap<>();
    private final Set<Thread> connecting = new HashSet<>();
    private final ConnectionSettings settings;
    private final Login login;
    private final boolean readOnly;

    /**
     * Creates a pool of at most {@code size} connections. If {@code readOnly} is true, transactions are started in
     * read-only mode, so the server rejects all writes.
     */
    public Pool(ConnectionSettings settings, int size, boolean readOnly) {
        this.settings = settings;
        this.login = new Login(settings);
        this.readOnly = readOnly;
        connections.setPoolName("database");
        connections.setDataSource(login);
        connections.setAutoCommit(false);
        connections.setMaximumPoolSize(size);
        connections.setMinimumIdle(1);
        connections.setIdleTimeout(60_000);
        // The timeout is short because Recovery handles longer waits by retrying.
        connections.setConnectionTimeout(2_000);
        connections.setValidationTimeout(3_000);
    }

    public ConnectionSettings settings() {
        return settings;
    }

    public <T> T transaction(TransactionProfile profile, Function<Transaction, T> work) {
        return transaction(profile, readOnly, work);
    }

    /**
     * Runs {@code work} in a read-write transaction, even if this pool is read-only. The work must end with a ROLLBACK.
     * This allows a read-only command to test statements that write.
     */
    public <T> T rehearsal(TransactionProfile profile, Function<Transaction, T> work) {
        return transaction(profile, false, work);
    }

    private <T> T transaction(TransactionProfile profile, boolean onlyReads, Function<Transaction, T> work) {
        Sql prologue = onlyReads ? Sql.of("set transaction read only").then(profile.prologue()) : profile.prologue();
        try (Connection connection = connect()) {
            try {
                inUse.put(connection, profile);
                connection.setNetworkTimeout(Runnable::run, profile.networkTimeoutMillis());
                Transaction tx = new Transaction(connection, prologue);
                T result = work.apply(tx);
                tx.commit();
                return result;
            } catch (SQLException e) {
                // Treat any failed COMMIT as an outage: the server may have committed, whatever error a connection
                // pooler reports.
                throw evictAfterOutage(connection, new DatabaseException(e, ErrorKind.OUTAGE, true));
            } catch (DatabaseException e) {
                throw evictAfterOutage(connection, e);
            } finally {
                inUse.remove(connection);
            }
        } catch (SQLException e) {
            throw new DatabaseException(e);
        }
    }

    /** Returns an executor that runs each statement in a separate short transaction and does not retry on failure. */
    public SqlExecutor withoutRetries() {
        return sql -> transaction(BRIEF, tx -> tx.andCommit().execute(sql));
    }

    private Connection connect() {
        synchronized (connecting) {
            connecting.add(Thread.currentThread());
        }
        try {
            Connection connection = awaitConnection();
            // Now that one connection exists, stop HikariCP from keeping a spare idle one, which would cost every short
            // command a second login. The minimum starts at 1 because with 0, HikariCP would close its first
            // connection.
            connections.setMinimumIdle(0);
            return connection;
        } catch (SQLException e) {
            throw connections.isClosed() ? cutOff() : new DatabaseException(e, ErrorKind.of(e), false);
        } catch (RuntimeException e) {
            throw connections.isClosed() ? cutOff() : e;
        } finally {
            synchronized (connecting) {
                connecting.remove(Thread.currentThread());
                Thread.interrupted();
            }
        }
    }

    /**
     * Obtains a connection from HikariCP, waiting until a login succeeds, fails or exceeds the login timeout. If
     * HikariCP's own connection timeout expires first, this method asks again, because a login over a slow network can
     * take longer than that timeout.
     */
    private Connection awaitConnection() throws SQLException {
        long start = System.nanoTime();
        while (true) {
            try {
                return connections.getConnection();
            } catch (SQLTransientConnectionException e) {
                if (e.getCause() != null || Durations.hasPassed(settings.loginTimeout(), start)) {
                    throw e;
                }
            }
        }
    }

    private static DatabaseException cutOff() {
        return new DatabaseException(
                new SQLException("the database did not respond within 5 s of the stop signal"),
                ErrorKind.OUTAGE,
                false);
    }

    /**
     * Evicts all pooled connections if {@code error} is an outage, and returns {@code error}. The outage may have been
     * a failover, after which any pooled connection may still lead to the former primary. The failed transaction needs
     * no explicit rollback, because closing its connection rolls it back.
     */
    private DatabaseException evictAfterOutage(Connection connection, DatabaseException error) {
        if (error.kind() == ErrorKind.OUTAGE) {
            connections.evictConnection(connection);
            connections.getHikariPoolMXBean().softEvictConnections();
        }
        return error;
    }

    /**
     * Cancels the running statements whose statement timeout is longer than one minute. This method is called when the
     * process is asked to stop. Other statements are left to finish, since they end soon anyway.
     */
    public void cancelLongStatements() {
        cancel(profile -> profile.statementTimeout().compareTo(Duration.ofMinutes(1)) > 0);
    }

    /**
     * Cancels the running statement on each connection whose transaction profile matches {@code which}. Closing the
     * connection would not stop the statement, because the server notices a closed connection only when the statement
     * ends.
     */
    private void cancel(Predicate<TransactionProfile> which) {
        List<CompletableFuture<Void>> requests = new ArrayList<>();
        inUse.forEach((connection, profile) -> {
            if (which.test(profile)) {
                requests.add(Futures.onNewThread(() -> cancel(connection)));
            }
        });
        requests.forEach(CompletableFuture::join);
    }

    private static void cancel(Connection connection) {
        try {
            connection.unwrap(PGConnection.class).cancelQuery();
        } catch (SQLException e) {
            // The connection has been closed in the meantime.
        }
    }

    /** Closes the pool, and aborts any statements and logins that are in progress. */
    @Override
    public void close() {
        cancel(profile -> true);
        connections.close();
        login.close();
        synchronized (connecting) {
            connecting.forEach(Thread::interrupt);
        }
    }
}
