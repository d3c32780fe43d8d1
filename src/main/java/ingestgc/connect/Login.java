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

/** Opens one connection within a bounded time, and marks the failures that no retry can fix. */
public final class Login extends PGSimpleDataSource {
    /** Inherited, because the driver logs in on a new thread in order to time it. */
    private static final ThreadLocal<AtomicBoolean> ASKED_FOR_PASSWORD = new InheritableThreadLocal<>();

    /** A refused login is not repeated at once, which would fill the server's log and could get this machine banned. */
    private static final Backoff AFTER_REFUSAL = new Backoff(Duration.ofSeconds(2), 2, Duration.ofMinutes(1));

    private final ConnectionSettings settings;
    private final Properties driver;
    private @Nullable Connection latest;
    private boolean closed;

    /** Which of a name's addresses is tried first. It is the last one that worked. */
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
        // A statement is cancelled after a signal, when there is little time.
        driver.setProperty("cancelSignalTimeout", "1");
        driver.putAll(settings.properties());
        // A transaction-mode pooler shares sessions: no named statements, and no SET after the login.
        driver.setProperty("prepareThreshold", "0");
        driver.setProperty("assumeMinServerVersion", "13");
        // A statement without bound values is sent as one Query message: see Transaction.asOneMessage.
        driver.setProperty("preferQueryMode", "extendedForPrepared");
        // A batch then leaves in one write.
        driver.setProperty("maxSendBufferSize", "262144");
        // The detail of a server's error can quote a customer's row.
        driver.setProperty("logServerErrorDetail", "false");
        if (driver.containsKey("password")) {
            driver.putIfAbsent("authenticationPluginClassName", Password.class.getName());
        }
        // The driver also times each step, which ends a login that was given up on. Transactions set their own limit.
        // One silent host must leave time for the next.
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

    private Properties atAddress(int turn) {
        Properties properties = new Properties();
        properties.putAll(driver);
        if (turn > 0 && properties.putIfAbsent("socketFactory", AddressSockets.class.getName()) == null) {
            properties.setProperty("socketFactoryArg", Integer.toString(turn));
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
     * The pool logs in on one background thread, and if it is closed meanwhile it never closes that connection. This
     * does.
     */
    public synchronized void close() {
        closed = true;
        try {
            if (latest != null) {
                latest.abort(Runnable::run);
            }
        } catch (SQLException e) {
            // It is closed already.
        }
    }

    /** On closing, the pool would wait this long for a login in progress. */
    @Override
    public int getLoginTimeout() {
        return 0;
    }

    /** Hands the driver its password, and notes that the server asked. */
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
