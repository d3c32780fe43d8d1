package ingestgc.db;

import java.time.Duration;
import java.util.Map;

/**
 * Where the database is and how to log in.
 *
 * @param url a JDBC URL of hosts and database alone, so that no library can print a password from it
 * @param properties the driver's properties, credentials included
 */
public record ConnectionSettings(String url, Map<String, String> properties) {
    /** Elsewhere a timeout of 0 means none, but a login that never ends would never be tried again. */
    private static final Duration INSTEAD_OF_FOREVER = Duration.ofMinutes(5);

    /** How long one login may take as a whole, over all hosts. */
    public Duration loginTimeout() {
        String seconds = properties.getOrDefault("loginTimeout", properties.getOrDefault("connectTimeout", "5"));
        Duration timeout = Duration.ofSeconds((long) Math.ceil(Double.parseDouble(seconds)));
        return timeout.isZero() ? INSTEAD_OF_FOREVER : timeout;
    }

    @Override
    public String toString() {
        return url;
    }
}
