package ingestgc.db;

import static ingestgc.db.TransactionProfile.BRIEF;

import com.zaxxer.hikari.HikariDataSource;
import ingestgc.connect.ConnectionSettings;
import ingestgc.connect.Login;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.HashSet;
import java.util.Set;
import java.util.function.Function;

/** The connections of this process, opened when first needed. It never retries: {@link Recovery} does that. */
public final class Pool implements AutoCloseable {
    private final HikariDataSource connections = new HikariDataSource();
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
        connections.setValidationTimeout(1_000);
    }

    public ConnectionSettings settings() {
        return settings;
    }

    public <T> T transaction(TransactionProfile profile, Function<Transaction, T> work) {
        Sql prologue = readOnly ? Sql.of("set transaction read only").then(profile.prologue()) : profile.prologue();
        try (Connection connection = connect()) {
            try {
                connection.setNetworkTimeout(Runnable::run, profile.networkTimeoutMillis());
                T result = work.apply(new Transaction(connection, prologue));
                connection.commit();
                return result;
            } catch (SQLException e) {
                // Whatever a pooler says in answer to a COMMIT, the server may have committed.
                throw abandon(connection, new DatabaseException(e, ErrorKind.OUTAGE, true));
            } catch (DatabaseException e) {
                throw abandon(connection, e);
            }
        } catch (SQLException e) {
            throw new DatabaseException(e);
        }
    }

    /** For statements that are not worth retrying. Each runs in a brief transaction of its own. */
    public SqlExecutor withoutRetries() {
        return sql -> transaction(BRIEF, tx -> tx.execute(sql));
    }

    private Connection connect() {
        synchronized (connecting) {
            connecting.add(Thread.currentThread());
        }
        try {
            Connection connection = connections.getConnection();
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

    /** Also cuts off the statements and logins in progress. */
    @Override
    public void close() {
        connections.close();
        login.close();
        synchronized (connecting) {
            connecting.forEach(Thread::interrupt);
        }
    }
}
