package ingestgc.connect;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.InetSocketAddress;
import java.net.URLDecoder;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * Where the database is and how to log in.
 *
 * @param url a JDBC URL of hosts and database alone, so that no library can print a password from it
 * @param properties the driver's properties, credentials included
 */
public record ConnectionSettings(String url, Map<String, String> properties) {
    /** Elsewhere a timeout of 0 means none, but a login that never ends would never be tried again. */
    private static final Duration TIMEOUT_INSTEAD_OF_ZERO = Duration.ofMinutes(5);

    /** How long one login may take as a whole, over all hosts. It has about seven round trips. */
    public Duration loginTimeout() {
        return timeoutOr("20");
    }

    /** How long the hosts together may stay silent in one step of a login. */
    Duration silenceTimeout() {
        return timeoutOr("5");
    }

    private Duration timeoutOr(String defaultSeconds) {
        String seconds =
                properties.getOrDefault("loginTimeout", properties.getOrDefault("connectTimeout", defaultSeconds));
        Duration timeout = Duration.ofSeconds((long) Math.ceil(Double.parseDouble(seconds)));
        return timeout.isZero() ? TIMEOUT_INSTEAD_OF_ZERO : timeout;
    }

    /** As the URL spells them. Nothing is looked up. */
    public List<InetSocketAddress> hosts() {
        return Stream.of(url.split("/", -1)[2].split(",", -1))
                .map(host -> host.matches(".*:\\d+") ? host : host + ":5432")
                .map(host -> InetSocketAddress.createUnresolved(
                        host.substring(0, host.lastIndexOf(':')),
                        Integer.parseInt(host.substring(host.lastIndexOf(':') + 1))))
                .toList();
    }

    /** Empty if the URL names none. */
    public String database() {
        return URLDecoder.decode(url.substring(url.lastIndexOf('/') + 1), UTF_8);
    }

    /**
     * Supabase's pooler serves many databases at one address, and takes the user as ROLE.PROJECT. Empty for a user
     * without a dot.
     */
    public String project() {
        return user().contains(".") ? user().substring(user().lastIndexOf('.') + 1) : "";
    }

    public String user() {
        return properties.getOrDefault("user", "");
    }

    /** Names the database for a person, without any credential. */
    public String describe() {
        return (database().isEmpty() ? "the default database" : "the database " + database()) + " at "
                + url.split("/", -1)[2] + (project().isEmpty() ? "" : " (as " + user() + ")");
    }

    @Override
    public String toString() {
        return url;
    }
}
