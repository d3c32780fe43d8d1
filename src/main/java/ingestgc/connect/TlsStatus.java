package ingestgc.connect;

import java.sql.SQLException;
import java.util.HashMap;
import java.util.Map;
import org.postgresql.ssl.DefaultJavaSSLFactory;
import org.postgresql.ssl.LibPQFactory;

/**
 * Describes whether this process's database connection is encrypted, and how the server's certificate is verified. The
 * status is not read from {@code pg_stat_ssl}, because behind a connection pooler that view describes the pooler's
 * connection to the server.
 */
public record TlsStatus(boolean encrypted, String description) {
    /**
     * Returns the TLS status of connections made with {@code settings}. Call this method only after a login with those
     * settings has succeeded. If {@code sslmode} is {@code allow} or {@code prefer}, encryption depends on the server,
     * so this method logs in once more to find out.
     */
    public static TlsStatus of(ConnectionSettings settings) {
        String mode = settings.properties().getOrDefault("sslmode", "prefer");
        boolean encrypted = switch (mode) {
            case "disable" -> false;
            case "allow" -> !worksWith(settings, "disable");
            case "prefer" -> worksWith(settings, "require");
            default -> true;
        };
        return encrypted
                ? new TlsStatus(true, "encrypted; " + checks(mode, settings.properties()))
                : new TlsStatus(false, "not encrypted; use sslmode=verify-full across a network");
    }

    private static String checks(String mode, Map<String, String> driver) {
        String factory = driver.getOrDefault("sslfactory", LibPQFactory.class.getName());
        boolean javaRoots = factory.equals(DefaultJavaSSLFactory.class.getName());
        if (!javaRoots && !factory.equals(LibPQFactory.class.getName())) {
            return "any check of the certificate is left to " + factory;
        }
        if (mode.equals("verify-full") && !driver.containsKey("sslhostnameverifier")) {
            return "the certificate and its host name were checked";
        }
        return mode.startsWith("verify") || javaRoots
                ? "the certificate was checked, but not its host name"
                : "the certificate was not checked";
    }

    private static boolean worksWith(ConnectionSettings settings, String mode) {
        Map<String, String> driver = new HashMap<>(settings.properties());
        driver.put("sslmode", mode);
        try {
            new Login(new ConnectionSettings(settings.url(), driver))
                    .getConnection()
                    .close();
            return true;
        } catch (SQLException e) {
            return false;
        }
    }
}
