package ingestgc.connect;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.InetSocketAddress;
import java.net.URLDecoder;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * The address of the database and the properties needed to log in to it.
 *
 * @param url a JDBC URL that contains only the hosts and the database name, so that a library that logs the URL cannot
 *     reveal a password
 * @param properties the JDBC driver's properties, including the credentials
 */
public record ConnectionSettings(String url, Map<String, String> properties) {
    /**
     * The login timeout that is used if the configured timeout is 0. Zero normally means no limit, but a login that
     * hangs for ever would never be retried.
     */
    private static final Duration TIMEOUT_INSTEAD_OF_ZERO = Duration.ofMinutes(5);

    /**
     * Returns the maximum duration of a whole database login, including the attempts on all hosts in the URL. The limit
     * must allow for about seven network round trips.
     */
    public Duration loginTimeout() {
        return timeoutOr("20");
    }

    /**
     * Returns how long a database login may wait for any single response from the server. If the URL lists several
     * hosts, {@link Login} gives each host an equal share of this time.
     */
    Duration silenceTimeout() {
        return timeoutOr("5");
    }

    private Duration timeoutOr(String defaultSeconds) {
        String seconds =
                properties.getOrDefault("loginTimeout", properties.getOrDefault("connectTimeout", defaultSeconds));
        Duration timeout = Duration.ofSeconds((long) Math.ceil(Double.parseDouble(seconds)));
        return timeout.isZero() ? TIMEOUT_INSTEAD_OF_ZERO : timeout;
    }

    /** Returns the hosts and ports as they are written in the URL, without resolving the host names. */
    public List<InetSocketAddress> hosts() {
        return Stream.of(url.split("/", -1)[2].split(",", -1))
                .map(host -> host.matches(".*:\\d+") ? host : host + ":5432")
                .map(host -> InetSocketAddress.createUnresolved(
                        host.substring(0, host.lastIndexOf(':')),
                        Integer.parseInt(host.substring(host.lastIndexOf(':') + 1))))
                .toList();
    }

    /** Returns the database name from the URL, or an empty string if the URL has none. */
    public String database() {
        return URLDecoder.decode(url.substring(url.lastIndexOf('/') + 1), UTF_8);
    }

    /**
     * Returns the Supabase project id, which is the part of the user name after the last dot, or an empty string if
     * there is no dot. Supabase's connection pooler serves many databases at one address, and selects the database from
     * a user name of the form {@code ROLE.PROJECT}.
     */
    public String project() {
        return user().contains(".") ? user().substring(user().lastIndexOf('.') + 1) : "";
    }

    public String user() {
        return properties.getOrDefault("user", "");
    }

    /** Returns a description of the database for use in messages. The description never includes the password. */
    public String describe() {
        return (database().isEmpty() ? "the default database" : "the database " + database()) + " at "
                + url.split("/", -1)[2] + (project().isEmpty() ? "" : " (as " + user() + ")");
    }

    @Override
    public String toString() {
        return url;
    }
}
