package ingestgc.connect;

import static ingestgc.input.PastedText.variable;
import static java.nio.charset.StandardCharsets.UTF_8;

import ingestgc.input.UsageException;
import java.net.URLDecoder;
import java.net.URLEncoder;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.StringJoiner;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.postgresql.PGProperty;
import org.slf4j.LoggerFactory;

/**
 * Parses {@code DATABASE_URL} into settings for the JDBC driver. Both Agentset's {@code postgresql://} format and the
 * JDBC format are accepted. Error messages never include credentials.
 */
public final class DatabaseUrl {
    private static final Pattern URL = Pattern.compile("(?i)(?<jdbc>jdbc:)?postgres(?:ql)?://"
            + "(?:(?<user>[^:/?#]*)(?::(?<password>[^/?#]*))?@)?(?<hosts>[^/?#@]*)"
            + "(?:/(?<database>[^?#@]*))?(?:\\?(?<query>.*))?");
    private static final Pattern HOST = Pattern.compile("(?:\\[[\\p{XDigit}:.]+]|[\\w.-]+)(?::(\\d{1,5}))?");
    /**
     * Matches a connection string that refers to a Unix socket. The socket's path may be the whole string, the host
     * part of the URL, or the value of the {@code host} parameter.
     */
    private static final Pattern SOCKET =
            Pattern.compile("(?i)^(/|socket:|[\\w:]+://([^/?#]*@)?%2F[^@/?]*([/?][^@]*)?$)|[?&]host=(/|%2F)");

    private static final String NOT_TCP =
            "it names a Unix socket or no host, and ingest-gc connects only over TCP; give a host and port,"
                    + " such as localhost:5432";

    private static final String ENCODE = "percent-encode any / ? # @ or % in the password";

    /** Maps the URL parameter names used by libpq and Prisma to the JDBC driver's names for the same options. */
    private static final Map<String, String> RENAMED = Map.of(
            "channel_binding", "channelBinding",
            "sslnegotiation", "sslNegotiation",
            "gssencmode", "gssEncMode",
            "require_auth", "requireAuth",
            "connect_timeout", "connectTimeout",
            "application_name", "ApplicationName");
    /**
     * The TLS parameters that a database URL may contain although the JDBC driver does not support them.
     * {@link TlsParameters} translates them into properties that the driver does support.
     */
    private static final List<String> TRANSLATED = List.of("sslaccept", "sslidentity", "uselibpqcompat");
    /**
     * The URL parameters that are accepted but not passed to the driver, because they configure only Agentset's own
     * database client.
     */
    private static final List<String> IGNORED = List.of(
            "pgbouncer",
            "connection_limit",
            "pool_timeout",
            "schema",
            "search_path",
            "statement_cache_size",
            "socket_timeout",
            "supa");

    private static final Map<String, List<String>> CHOICES = Map.of(
            "sslmode", TlsParameters.MODES,
            "channel_binding", List.of("disable", "prefer", "require"),
            "sslaccept", List.of("strict", "accept_invalid_certs"),
            "ssl", List.of("true", "1", "false", "0", "no-verify"),
            "target_session_attrs", List.of("any", "read-write", "primary"));
    private static final List<String> TLS = List.of("sslmode", "sslrootcert", "sslcert", "sslkey", "channel_binding");

    private DatabaseUrl() {}

    /**
     * Returns the connection settings given by {@code DATABASE_URL} in {@code environment}. Values that the URL omits
     * are taken from variables such as {@code PGHOST} and {@code PGUSER}, as in Agentset's client, node-postgres. Those
     * variables are ignored for a {@code jdbc:} URL.
     */
    public static ConnectionSettings parse(Map<String, String> environment) {
        String text = variable(environment, "DATABASE_URL");
        if (text.isEmpty()) {
            throw bad("it is not set; set it to Agentset's database URL, such as" + " postgresql://localhost:5432/app");
        }
        if (SOCKET.matcher(text).find()) {
            throw bad(NOT_TCP);
        }
        Matcher url = URL.matcher(text);
        if (!url.matches()) {
            throw bad("expected a postgresql:// URL with a user, password, host and database; " + ENCODE);
        }
        boolean jdbc = url.group("jdbc") != null;
        Map<String, String> variables = jdbc ? Map.of() : environment;
        String hosts = hosts(url.group("hosts"), variable(variables, "PGHOST"), variable(variables, "PGPORT"));
        Map<String, String> driver = new HashMap<>();
        for (String part : List.of("user", "password")) {
            Optional.ofNullable(url.group(part)).ifPresent(value -> driver.put(part, decode(value, false)));
        }
        addQuery(driver, Objects.requireNonNullElse(url.group("query"), ""), jdbc);
        addIfMissing(driver, "user", variable(variables, "PGUSER"));
        addIfMissing(driver, "options", variable(variables, "PGOPTIONS"));
        // Read PGPASSWORD without stripping quotes, because they may be part of the password.
        addIfMissing(driver, "password", variables.getOrDefault("PGPASSWORD", ""));
        TlsParameters.translate(driver, jdbc, variable(variables, "PGSSLMODE"));
        String named = decode(Objects.requireNonNullElse(url.group("database"), ""), false);
        String database = named.isEmpty() ? variable(variables, "PGDATABASE") : named;
        return new ConnectionSettings(
                "jdbc:postgresql://" + hosts + "/" + URLEncoder.encode(database, UTF_8), Map.copyOf(driver));
    }

    private static void addQuery(Map<String, String> driver, String query, boolean jdbc) {
        for (String parameter : query.split("&", -1)) {
            // Only a user name or password may contain an @. Elsewhere, it suggests that an unescaped ? in the password
            // was taken for the start of the query. Do not quote the parameter, as it may be part of the password.
            if (!parameter.matches("|(user|password|sslpassword)=.*|[\\w.-]+(=[^@#]*)?")) {
                throw bad("a parameter is malformed; " + ENCODE);
            }
            String[] pair = parameter.split("=", 2);
            // Agentset's client ignores a parameter that has an empty value.
            if (!parameter.isEmpty() && (jdbc || !parameter.matches("[^=]*="))) {
                add(driver, pair[0], pair.length == 1 ? "true" : decode(pair[1], true));
            }
        }
    }

    private static void addIfMissing(Map<String, String> driver, String name, String value) {
        if (driver.getOrDefault(name, "").isEmpty() && !value.isEmpty()) {
            add(driver, name, value);
        }
    }

    private static String hosts(String inUrl, String pgHost, String pgPort) {
        boolean hasNoHost = inUrl.matches("(:\\d+)?");
        if (hasNoHost && !pgHost.matches("[^/].*")) {
            throw bad(NOT_TCP);
        }
        String hosts = hasNoHost ? pgHost.replaceFirst("^[^\\[]*:.*", "[$0]") + inUrl : inUrl;
        StringJoiner withPorts = new StringJoiner(",");
        for (String host : hosts.split(",", -1)) {
            String address = host.matches(".*:\\d+") || pgPort.isEmpty() ? host : host + ":" + pgPort;
            Matcher parts = HOST.matcher(address);
            int port = !parts.matches() ? 0 : Integer.parseInt(Objects.requireNonNullElse(parts.group(1), "5432"));
            if (port < 1 || port > 65_535) {
                throw bad("the host or port is missing or malformed; "
                        + (address.equals(inUrl) ? ENCODE : "see also PGHOST and PGPORT"));
            }
            withPorts.add(address);
        }
        return withPorts.toString();
    }

    private static void add(Map<String, String> driver, String name, String value) {
        List<String> choices = CHOICES.get(name);
        if (choices != null && !choices.contains(value)) {
            throw bad(name + " must be one of " + String.join(", ", choices));
        }
        String property = RENAMED.getOrDefault(name, name);
        if ((property.equals("connectTimeout") && !value.matches("\\d{1,6}"))
                || (property.equals("loginTimeout") && !value.matches("\\d{1,6}(\\.\\d+)?"))) {
            throw bad(name + " must be a number of seconds");
        }
        PublicSchema.check(name, value);
        if (name.equals("target_session_attrs")) {
            driver.put("targetServerType", value.equals("any") ? "any" : "primary");
        } else if (TRANSLATED.contains(name) || PGProperty.forName(property) != null) {
            driver.put(property, value);
        } else if (!IGNORED.contains(name)) {
            // Reject rather than ignore a parameter that may affect the connection's security or select another
            // database.
            if (name.toLowerCase(Locale.ROOT).matches(".*(ssl|tls|gss).*|host(addr)?|port|dbname|service")
                    || UsageException.nearest(name, TLS).isPresent()) {
                throw UsageException.unknown(
                        "bad DATABASE_URL: the parameter " + name + " is not supported", name, TLS);
            }
            LoggerFactory.getLogger(DatabaseUrl.class).warn("DATABASE_URL: ignoring the unknown parameter {}", name);
        }
    }

    /**
     * Decodes percent-encoded text. A plus sign is decoded as a space only if {@code plusIsSpace} is true, which is
     * correct for query parameters but not for other parts of a URL.
     */
    private static String decode(String text, boolean plusIsSpace) {
        String decoded;
        try {
            decoded = URLDecoder.decode(plusIsSpace ? text : text.replace("+", "%2B"), UTF_8);
        } catch (IllegalArgumentException e) {
            throw bad("a % is not followed by two hex digits; " + ENCODE);
        }
        // Java substitutes U+FFFD for bytes that it cannot decode. Report the encoding problem here, because the server
        // would report only a wrong password.
        if (decoded.contains("\uFFFD")) {
            throw bad("a non-ASCII character cannot be decoded, because the locale or the URL's encoding is"
                    + " not UTF-8; set LC_ALL=C.UTF-8, or percent-encode it as UTF-8 (%C3%BC for a u with an"
                    + " umlaut)");
        }
        return decoded;
    }

    static UsageException bad(String why) {
        return new UsageException("bad DATABASE_URL: " + why);
    }
}
