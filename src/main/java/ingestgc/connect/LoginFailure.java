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
 * Tells a failed login that is worth retrying from one that is not, and gives each an exception that says which.
 * Poolers use one SQLSTATE for both kinds, so this is the only place where the text of an error decides.
 */
final class LoginFailure {
    /** What Supavisor, Neon and PgBouncer say to a client that they will never let in. */
    private static final Pattern PERMANENT_REFUSAL = Pattern.compile(
            "(?i)(tenant|user)\\b.* not found|no tenant identifier"
                    + "|invalid format for user|wrong password|authentication failed|not in tenant allow_list"
                    + "|SSL (connection is )?required|unsupported startup parameter|not allowed to connect to this endpoint");
    /**
     * PgBouncer names the setting that ran out while it tried to reach the database, or repeats what a full or
     * restarting one said.
     */
    private static final Pattern UNREACHABLE =
            Pattern.compile("server_login_retry|query_wait_timeout|client_login_timeout"
                    + "|too many (clients|connections)|remaining connection slots|the database system is");

    private static final String TLS_ADVICE = "In DATABASE_URL, name the server's authority with sslrootcert=FILE"
            + " and use a host name that its certificate lists; or use sslmode=no-verify (without uselibpqcompat)"
            + " to encrypt without checking, or sslmode=disable for plain text";

    private LoginFailure() {}

    static SQLException restate(SQLException error, boolean askedForPassword, @Nullable String clientCertificate) {
        if (error instanceof PSQLException driver && driver.getServerErrorMessage() != null) {
            return fromServer(error, askedForPassword);
        }
        // The server's reset can overtake its alert, and the refusal would then look like an outage.
        return clientCertificate != null && hasExpired(clientCertificate)
                ? refusal("the client certificate of sslcert has expired: " + error.getMessage(), error)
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
            // Supavisor sends these for a full pool, a timeout or a database that it cannot reach.
            case "XX000", "08006" -> never ? refusal(message, error) : new SQLException(message, "08006");
            // PgBouncer sends this for every error. It reports a full pool before it asks for the password, and a
            // wrong password or database afterwards.
            case "08P01" ->
                never || (askedForPassword && !UNREACHABLE.matcher(message).find()) ? refusal(message, error) : error;
            default -> error;
        };
    }

    private static SQLException fromDriver(SQLException error) {
        String message = String.valueOf(error.getMessage());
        Throwable cause = error.getCause();
        // The driver's own 08006 comes from setting up TLS. Under TLS 1.3 a server rejects our certificate only later.
        boolean tls = "08006".equals(error.getSQLState())
                || cause instanceof SSLHandshakeException
                || message.equals(GT.tr("The server does not support SSL."));
        if (!tls || isNetwork(cause)) {
            return error;
        }
        String detail = cause == null || message.contains(String.valueOf(cause.getMessage()))
                ? message
                : message + " (" + cause.getMessage() + ")";
        // The advice would not help with a file that cannot be read, or with a client certificate that is rejected.
        boolean aboutServer = cause == null
                ? !message.contains("key file")
                : cause instanceof SSLException && "08006".equals(error.getSQLState());
        return refusal(aboutServer ? detail.replaceFirst("\\.$", "") + ". " + TLS_ADVICE : detail, error);
    }

    /** For an error that {@link #restate} has returned: the login, the database or the TLS set-up is wrong. */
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
