package ingestgc.connect;

import java.sql.SQLException;
import java.util.HashMap;
import java.util.Map;
import org.postgresql.ssl.DefaultJavaSSLFactory;
import org.postgresql.ssl.LibPQFactory;

/**
 * Whether our own connection is encrypted and verified. Through a pooler, {@code pg_stat_ssl} would describe the
 * pooler's connection.
 */
public record TlsStatus(boolean encrypted, String description) {
    /** The settings must be known to work. If they let the server choose, one more login shows what it chose. */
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
