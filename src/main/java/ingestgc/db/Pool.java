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

/** The connections of this process, opened when first needed. It never retries: {@link Recovery} does that. */
public final class Pool implements AutoCloseable {
    private final HikariDataSource connections = new HikariDataSource();
    private final Map<Connection, TransactionProfile> inUse = new ConcurrentHashMap<>();
    private final Set<Thread> connecting = new HashSet<>();
    private final ConnectionSettings settings;
    private final Login login;
    private final boolean readOnly;

    /** With {@code readOnly}, the server itself refuses every write. */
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
        // The timeout is short, because Recovery does the waiting.
        connections.setConnectionTimeout(2_000);
        connections.setValidationTimeout(3_000);
    }

    public ConnectionSettings settings() {
        return settings;
    }

    public <T> T transaction(TransactionProfile profile, Function<Transaction, T> work) {
        return transaction(profile, readOnly, work);
    }

    /** For work that ends in a ROLLBACK, which may write even in a command that does not. */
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
                // Whatever a pooler says in answer to a COMMIT, the server may have committed.
                throw abandon(connection, new DatabaseException(e, ErrorKind.OUTAGE, true));
            } catch (DatabaseException e) {
                throw abandon(connection, e);
            } finally {
                inUse.remove(connection);
            }
        } catch (SQLException e) {
            throw new DatabaseException(e);
        }
    }

    /** For statements that are not worth retrying. Each runs in a brief transaction of its own. */
    public SqlExecutor withoutRetries() {
        return sql -> transaction(BRIEF, tx -> tx.andCommit().execute(sql));
    }

    private Connection connect() {
        synchronized (connecting) {
            connecting.add(Thread.currentThread());
        }
        try {
            Connection connection = awaitConnection();
            // A spare would cost every short command a second login. With no minimum from the start, the pool would
            // close its first connection.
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

    /** Over a slow link a login takes longer than the pool's own timeout, so this waits on until one has failed. */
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
                new SQLException("the database had not answered 5 s after the signal"), ErrorKind.OUTAGE, false);
    }

    /** Closing a connection rolls it back. After an outage none is kept: they may all lead to a demoted primary. */
    private DatabaseException abandon(Connection connection, DatabaseException error) {
        if (error.kind() == ErrorKind.OUTAGE) {
            connections.evictConnection(connection);
            connections.getHikariPoolMXBean().softEvictConnections();
        }
        return error;
    }

    /** After a signal: cancels the statements that would not soon end by themselves. */
    public void cancelLongStatements() {
        cancel(profile -> profile.statementTimeout().compareTo(Duration.ofMinutes(1)) > 0);
    }

    /** The server does not notice a closed connection until its statement has ended, so it must be told. */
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
            // It has been closed meanwhile.
        }
    }

    /** Also cuts off the statements and logins in progress. */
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
