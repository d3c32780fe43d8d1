package ingestgc.connect;

import ingestgc.time.Backoff;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Properties;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;
import org.postgresql.Driver;
import org.postgresql.ds.PGSimpleDataSource;
import org.postgresql.plugin.AuthenticationPlugin;
import org.postgresql.plugin.AuthenticationRequestType;

/**
 * A data source that opens each database connection within a time limit. Its exceptions distinguish a temporary outage
 * from a failure that retrying cannot fix, such as a wrong password.
 */
public final class Login extends PGSimpleDataSource {
    /**
     * Records whether the server asked for a password during the current login. The driver enforces its login timeout
     * by logging in on a new thread, so that thread must inherit this variable.
     */
    private static final ThreadLocal<AtomicBoolean> ASKED_FOR_PASSWORD = new InheritableThreadLocal<>();

    /**
     * The delay before another login is attempted after the server has refused one. Retrying immediately would flood
     * the server's log and could get this machine banned.
     */
    private static final Backoff AFTER_REFUSAL = new Backoff(Duration.ofSeconds(2), 2, Duration.ofMinutes(1));

    private final ConnectionSettings settings;
    private final Properties driver;
    private @Nullable Connection latest;
    private boolean closed;

    /**
     * The index of the IP address to try first when the database's host name resolves to several. The index advances
     * only after a network failure, so later logins start with the address that last worked.
     */
    private final AtomicInteger address = new AtomicInteger();

    private int refusals;
    private @Nullable SQLException lastRefusal;
    private long nextTryAt;

    public Login(ConnectionSettings settings) {
        this.settings = settings;
        driver = driverProperties(settings);
    }

    static Properties driverProperties(ConnectionSettings settings) {
        Properties driver = new Properties();
        driver.setProperty("ApplicationName", "ingest-gc");
        driver.setProperty("tcpKeepAlive", "true");
        // Cancel requests are sent while the process is shutting down, so they must not take long.
        driver.setProperty("cancelSignalTimeout", "1");
        driver.putAll(settings.properties());
        // A transaction-mode pooler shares sessions between clients, so avoid named prepared statements and the SET
        // commands that the driver would send after logging in.
        driver.setProperty("prepareThreshold", "0");
        driver.setProperty("assumeMinServerVersion", "13");
        // Send statements that have no bind parameters as a single Query message. See Transaction.asOneMessage.
        driver.setProperty("preferQueryMode", "extendedForPrepared");
        // Use a buffer large enough to send all the SQL for one batch of jobs in one write.
        driver.setProperty("maxSendBufferSize", "262144");
        // Omit the detail field of server errors, which can contain customer data.
        driver.setProperty("logServerErrorDetail", "false");
        if (driver.containsKey("password")) {
            driver.putIfAbsent("authenticationPluginClassName", Password.class.getName());
        }
        // The driver abandons a login that exceeds loginTimeout, but its thread keeps waiting. Set connect and socket
        // timeouts too, so that the thread ends. Each host gets only a share of the time, so that an unresponsive host
        // leaves time to try the next. Transactions later replace the socket timeout with their own.
        long seconds = settings.loginTimeout().toSeconds();
        long eachHost = Math.max(
                1, settings.silenceTimeout().toSeconds() / settings.hosts().size());
        driver.setProperty("loginTimeout", String.valueOf(seconds));
        long toConnect = Long.parseLong(driver.getProperty("connectTimeout", "0"));
        driver.setProperty("connectTimeout", String.valueOf(toConnect == 0 ? eachHost : Math.min(toConnect, eachHost)));
        driver.setProperty("socketTimeout", String.valueOf(eachHost));
        driver.putIfAbsent("sslResponseTimeout", String.valueOf(eachHost * 1_000));
        return driver;
    }

    @Override
    public Connection getConnection() throws SQLException {
        repeatRecentRefusal();
        for (int tried = 1; ; tried++) {
            AtomicBoolean askedForPassword = new AtomicBoolean();
            ASKED_FOR_PASSWORD.set(askedForPassword);
            try {
                return remember(new Driver().connect(settings.url(), atAddress(address.get())));
            } catch (SQLException e) {
                if (LoginFailure.isNetwork(e.getCause())) {
                    address.incrementAndGet();
                    if (tried < AddressSockets.maxAddressCount(settings.hosts())) {
                        continue;
                    }
                }
                throw noteIfRefusal(LoginFailure.restate(e, askedForPassword.get(), driver.getProperty("sslcert")));
            }
        }
    }

    private Properties atAddress(int addressIndex) {
        Properties properties = new Properties();
        properties.putAll(driver);
        if (addressIndex > 0 && properties.putIfAbsent("socketFactory", AddressSockets.class.getName()) == null) {
            properties.setProperty("socketFactoryArg", Integer.toString(addressIndex));
        }
        return properties;
    }

    private synchronized void repeatRecentRefusal() throws SQLException {
        if (lastRefusal != null && System.nanoTime() - nextTryAt < 0) {
            throw lastRefusal;
        }
    }

    private synchronized SQLException noteIfRefusal(SQLException error) {
        if (LoginFailure.isRefusal(error)) {
            lastRefusal = error;
            nextTryAt = System.nanoTime() + AFTER_REFUSAL.after(++refusals).toNanos();
        }
        return error;
    }

    private synchronized Connection remember(Connection connection) {
        latest = connection;
        refusals = 0;
        if (closed) {
            close();
        }
        return connection;
    }

    /**
     * Aborts the most recently opened connection, and any connection that is opened afterwards. HikariCP opens
     * connections on a background thread. If the pool is closed while a connection is being opened, HikariCP never
     * closes that connection itself.
     */
    public synchronized void close() {
        closed = true;
        try {
            if (latest != null) {
                latest.abort(Runnable::run);
            }
        } catch (SQLException e) {
            // The connection is already closed.
        }
    }

    /** Returns 0, so that HikariCP does not wait for a login in progress when the pool is closed. */
    @Override
    public int getLoginTimeout() {
        return 0;
    }

    /**
     * An authentication plugin that supplies the password to the JDBC driver, and records that the server asked for it.
     * PgBouncer reports both a full pool and a wrong password with the same SQLSTATE, and {@link LoginFailure} tells
     * them apart by whether the password was requested.
     */
    public static final class Password implements AuthenticationPlugin {
        private final String password;

        public Password(Properties properties) {
            password = properties.getProperty("password", "");
        }

        @Override
        public char[] getPassword(AuthenticationRequestType type) {
            ASKED_FOR_PASSWORD.get().set(true);
            return password.toCharArray();
        }
    }
}
