package ingestgc.connect;

import java.io.EOFException;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.security.cert.CertificateException;
import java.security.cert.CertificateExpiredException;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;
import java.sql.SQLException;
import java.sql.SQLNonTransientConnectionException;
import java.util.regex.Pattern;
import javax.net.ssl.SSLException;
import javax.net.ssl.SSLHandshakeException;
import org.jspecify.annotations.Nullable;
import org.postgresql.util.GT;
import org.postgresql.util.PSQLException;

/**
 * Classifies a failed login as either temporary, and so worth retrying, or permanent. Connection poolers use the same
 * SQLSTATE for both kinds of failure, so this class also examines the text of the error. No other class relies on the
 * wording of errors.
 */
final class LoginFailure {
    /** Matches the error messages with which Supavisor, Neon and PgBouncer permanently refuse a login. */
    private static final Pattern PERMANENT_REFUSAL =
            Pattern.compile("(?i)(tenant|user)\\b.* not found|no tenant identifier"
                    + "|invalid format for user|wrong password|authentication failed|not in tenant allow_list"
                    + "|SSL (connection is )?required|unsupported startup parameter"
                    + "|not allowed to connect to this endpoint");
    /**
     * Matches the error messages with which PgBouncer reports that the database is temporarily unavailable. Such a
     * message either names the PgBouncer timeout that expired, or repeats the error from a server that is restarting or
     * has no free connections.
     */
    private static final Pattern UNREACHABLE =
            Pattern.compile("server_login_retry|query_wait_timeout|client_login_timeout"
                    + "|too many (clients|connections)|remaining connection slots|the database system is");

    private static final String TLS_ADVICE =
            "In DATABASE_URL, specify the server's CA certificate with sslrootcert=FILE and use a"
                    + " host name that the server's certificate lists; or use sslmode=no-verify (without"
                    + " uselibpqcompat) to encrypt without verification, or sslmode=disable for no encryption";

    private LoginFailure() {}

    static SQLException restate(SQLException error, boolean askedForPassword, @Nullable String clientCertificate) {
        if (error instanceof PSQLException driver && driver.getServerErrorMessage() != null) {
            return fromServer(error, askedForPassword);
        }
        // Check locally whether the client certificate has expired. The server refuses such a certificate with a TLS
        // alert and then resets the connection. If the reset arrives first, the refusal looks like an outage.
        return clientCertificate != null && hasExpired(clientCertificate)
                ? refusal("the client certificate in sslcert has expired: " + error.getMessage(), error)
                : fromDriver(error);
    }

    private static boolean hasExpired(String file) {
        try (InputStream in = new FileInputStream(file)) {
            ((X509Certificate) CertificateFactory.getInstance("X.509").generateCertificate(in)).checkValidity();
            return false;
        } catch (IOException | CertificateException e) {
            return e instanceof CertificateExpiredException;
        }
    }

    private static SQLException fromServer(SQLException error, boolean askedForPassword) {
        String message = String.valueOf(error.getMessage());
        boolean never = PERMANENT_REFUSAL.matcher(message).find();
        return switch (String.valueOf(error.getSQLState())) {
            // Supavisor also uses these codes for temporary failures: a full pool, a timeout or an unreachable
            // database.
            case "XX000", "08006" -> never ? refusal(message, error) : new SQLException(message, "08006");
            // PgBouncer uses this code for every error. It reports a full pool before asking for the password, and a
            // wrong password or database name afterwards.
            case "08P01" ->
                never || (askedForPassword && !UNREACHABLE.matcher(message).find()) ? refusal(message, error) : error;
            default -> error;
        };
    }

    private static SQLException fromDriver(SQLException error) {
        String message = String.valueOf(error.getMessage());
        Throwable cause = error.getCause();
        // The driver itself reports 08006 when TLS set-up fails. With TLS 1.3, the server rejects a client certificate
        // only after that stage, so check the cause as well.
        boolean tls = "08006".equals(error.getSQLState())
                || cause instanceof SSLHandshakeException
                || message.equals(GT.tr("The server does not support SSL."));
        if (!tls || isNetwork(cause)) {
            return error;
        }
        String detail = cause == null || message.contains(String.valueOf(cause.getMessage()))
                ? message
                : message + " (" + cause.getMessage() + ")";
        // Omit TLS_ADVICE if a file is unreadable or the client certificate was rejected, since it would not help.
        boolean aboutServer = cause == null
                ? !message.contains("key file")
                : cause instanceof SSLException && "08006".equals(error.getSQLState());
        return refusal(aboutServer ? detail.replaceFirst("\\.$", "") + ". " + TLS_ADVICE : detail, error);
    }

    /**
     * Returns whether a login failed for a reason that retrying cannot fix: wrong credentials, a wrong database name or
     * a wrong TLS configuration.
     *
     * @param error the login's error, as returned by {@link #restate}
     */
    static boolean isRefusal(SQLException error) {
        return error instanceof SQLNonTransientConnectionException
                || String.valueOf(error.getSQLState()).matches("28...|3D000");
    }

    static boolean isNetwork(@Nullable Throwable cause) {
        return cause instanceof SocketException
                || cause instanceof SocketTimeoutException
                || cause instanceof EOFException
                || (cause instanceof IOException && isNetwork(cause.getCause()));
    }

    private static SQLException refusal(String message, SQLException error) {
        return new SQLNonTransientConnectionException(message, error.getSQLState());
    }
}
