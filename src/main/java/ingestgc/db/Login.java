package ingestgc.db;

import java.io.EOFException;
import java.io.IOException;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLNonTransientConnectionException;
import java.util.Properties;
import org.jspecify.annotations.Nullable;
import org.postgresql.Driver;
import org.postgresql.ds.PGSimpleDataSource;
import org.postgresql.plugin.AuthenticationPlugin;
import org.postgresql.plugin.AuthenticationRequestType;

/** Opens one connection, within a bounded time, and marks the failures that waiting cannot mend. */
public final class Login extends PGSimpleDataSource {
    private static final ThreadLocal<Boolean> ASKED_FOR_PASSWORD = ThreadLocal.withInitial(() -> false);

    private final String url;
    private final Properties driver = new Properties();

    public Login(ConnectionSettings settings) {
        url = settings.url();
        driver.setProperty("ApplicationName", "ingest-gc");
        driver.setProperty("connectTimeout", "5");
        driver.setProperty("tcpKeepAlive", "true");
        driver.putAll(settings.properties());
        // A transaction-mode pooler shares sessions: no named statements, and no SET after the login.
        driver.setProperty("prepareThreshold", "0");
        driver.setProperty("assumeMinServerVersion", "13");
        // Bounds the login; each transaction sets its own.
        driver.setProperty("socketTimeout", "5");
        // No server timeout fires in the middle of a message, so a batch's ids leave in one write.
        driver.setProperty("maxSendBufferSize", "262144");
        // The detail of a server's error can quote a customer's row.
        driver.setProperty("logServerErrorDetail", "false");
        if (driver.containsKey("password")) {
            driver.putIfAbsent("authenticationPluginClassName", Password.class.getName());
        }
    }

    @Override
    public Connection getConnection() throws SQLException {
        ASKED_FOR_PASSWORD.set(false);
        try {
            return new Driver().connect(url, driver);
        } catch (SQLException e) {
            throw isRefusal(e) ? new SQLNonTransientConnectionException(e.getMessage(), e.getSQLState()) : e;
        }
    }

    private static boolean isRefusal(SQLException e) {
        // PgBouncer says 08P01 for everything. It turns clients away as full before it asks for the password,
        // and for a wrong password or database after.
        if ("08P01".equals(e.getSQLState())) {
            return ASKED_FOR_PASSWORD.get();
        }
        // During a login, 08006 comes from setting up TLS: an untrusted or misnamed certificate, or a missing file.
        return "08006".equals(e.getSQLState()) && !isNetwork(e.getCause());
    }

    private static boolean isNetwork(@Nullable Throwable cause) {
        return cause instanceof SocketException
                || cause instanceof SocketTimeoutException
                || cause instanceof EOFException
                || (cause instanceof IOException && isNetwork(cause.getCause()));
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
            ASKED_FOR_PASSWORD.set(true);
            return password.toCharArray();
        }
    }
}
