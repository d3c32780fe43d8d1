package ingestgc.connect;

import java.sql.Connection;
import java.sql.SQLException;
import java.util.Properties;
import java.util.concurrent.atomic.AtomicBoolean;
import org.postgresql.Driver;
import org.postgresql.ds.PGSimpleDataSource;
import org.postgresql.plugin.AuthenticationPlugin;
import org.postgresql.plugin.AuthenticationRequestType;

/** Opens one connection within a bounded time, and marks the failures that no retry can fix. */
public final class Login extends PGSimpleDataSource {
    /** Inherited, because the driver logs in on a new thread in order to time it. */
    private static final ThreadLocal<AtomicBoolean> ASKED_FOR_PASSWORD = new InheritableThreadLocal<>();

    private final String url;
    private final Properties driver = new Properties();

    public Login(ConnectionSettings settings) {
        url = settings.url();
        driver.setProperty("ApplicationName", "ingest-gc");
        driver.setProperty("tcpKeepAlive", "true");
        driver.putAll(settings.properties());
        // A transaction-mode pooler shares sessions: no named statements, and no SET after the login.
        driver.setProperty("prepareThreshold", "0");
        driver.setProperty("assumeMinServerVersion", "13");
        // No server timeout fires in the middle of a message, so a batch's ids leave in one write.
        driver.setProperty("maxSendBufferSize", "262144");
        // The detail of a server's error can quote a customer's row.
        driver.setProperty("logServerErrorDetail", "false");
        limitTime(settings.loginTimeout().toSeconds());
        if (driver.containsKey("password")) {
            driver.putIfAbsent("authenticationPluginClassName", Password.class.getName());
        }
    }

    /** The driver also times each step, which ends a login that was given up on. Transactions set their own limit. */
    private void limitTime(long seconds) {
        // One silent host must leave time for the next. Only the list of hosts can hold a comma.
        long eachHost = Math.max(1, seconds / url.split(",", -1).length);
        driver.setProperty("loginTimeout", String.valueOf(seconds));
        driver.putIfAbsent("connectTimeout", String.valueOf(seconds));
        driver.setProperty("socketTimeout", String.valueOf(eachHost));
        driver.putIfAbsent("sslResponseTimeout", String.valueOf(eachHost * 1_000));
    }

    @Override
    public Connection getConnection() throws SQLException {
        AtomicBoolean askedForPassword = new AtomicBoolean();
        ASKED_FOR_PASSWORD.set(askedForPassword);
        try {
            return new Driver().connect(url, driver);
        } catch (SQLException e) {
            throw LoginFailure.restate(e, askedForPassword.get());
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
