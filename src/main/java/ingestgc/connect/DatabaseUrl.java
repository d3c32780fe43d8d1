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

/** Translates {@code DATABASE_URL}, as Agentset or JDBC spells it, for the driver. No error quotes a credential. */
public final class DatabaseUrl {
    private static final Pattern URL = Pattern.compile("(?i)(?<jdbc>jdbc:)?postgres(?:ql)?://"
            + "(?:(?<user>[^:/?#]*)(?::(?<password>[^/?#]*))?@)?(?<hosts>[^/?#@]*)"
            + "(?:/(?<database>[^?#@]*))?(?:\\?(?<query>.*))?");
    private static final Pattern HOST = Pattern.compile("(?:\\[[\\p{XDigit}:.]+]|[\\w.-]+)(?::(\\d{1,5}))?");
    /** A path in place of the URL, of the host or in a parameter. */
    private static final Pattern SOCKET =
            Pattern.compile("(?i)^(/|socket:|[\\w:]+://([^/?#]*@)?%2F[^@/?]*([/?][^@]*)?$)|[?&]host=(/|%2F)");

    private static final String NOT_TCP =
            "it names a Unix socket or no host, and ingest-gc connects only over TCP; give a host and port,"
                    + " such as localhost:5432";

    private static final String ENCODE = "percent-encode any / ? # @ or % in the password";

    /** libpq's and Prisma's names for what the driver calls otherwise. */
    private static final Map<String, String> RENAMED = Map.of(
            "channel_binding", "channelBinding",
            "sslnegotiation", "sslNegotiation",
            "gssencmode", "gssEncMode",
            "require_auth", "requireAuth",
            "connect_timeout", "connectTimeout",
            "application_name", "ApplicationName");
    /** The driver does not know these, and {@link TlsParameters} translates them. */
    private static final List<String> TRANSLATED = List.of("sslaccept", "sslidentity", "uselibpqcompat");
    /** These tune Agentset's own client, and are not sent to the server. */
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
     * What a URL leaves out comes from the variables that node-postgres reads. A {@code jdbc:} URL takes none of them.
     */
    public static ConnectionSettings parse(Map<String, String> environment) {
        String text = variable(environment, "DATABASE_URL");
        if (text.isEmpty()) {
            throw bad("it is not set; give it Agentset's own, such as postgresql://localhost:5432/app");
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
        // A password may really have quotes around it.
        addIfMissing(driver, "password", variables.getOrDefault("PGPASSWORD", ""));
        TlsParameters.translate(driver, jdbc, variable(variables, "PGSSLMODE"));
        String named = decode(Objects.requireNonNullElse(url.group("database"), ""), false);
        String database = named.isEmpty() ? variable(variables, "PGDATABASE") : named;
        return new ConnectionSettings(
                "jdbc:postgresql://" + hosts + "/" + URLEncoder.encode(database, UTF_8), Map.copyOf(driver));
    }

    private static void addQuery(Map<String, String> driver, String query, boolean jdbc) {
        for (String parameter : query.split("&", -1)) {
            // An @ anywhere else suggests a password that was cut short, and its pieces must not be shown.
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
            // Dropping one of these would weaken the connection, or lead to another database.
            if (name.toLowerCase(Locale.ROOT).matches(".*(ssl|tls|gss).*|host(addr)?|port|dbname|service")
                    || UsageException.nearest(name, TLS).isPresent()) {
                throw UsageException.unknown(
                        "bad DATABASE_URL: the parameter " + name + " is not supported", name, TLS);
            }
            LoggerFactory.getLogger(DatabaseUrl.class).warn("DATABASE_URL: ignoring the unknown parameter {}", name);
        }
    }

    /** A plus is a space only in a parameter. */
    private static String decode(String text, boolean plusIsSpace) {
        String decoded;
        try {
            decoded = URLDecoder.decode(plusIsSpace ? text : text.replace("+", "%2B"), UTF_8);
        } catch (IllegalArgumentException e) {
            throw bad("a % is not followed by two hex digits; " + ENCODE);
        }
        // Java has put this in place of the bytes, and the server would only say that the password is wrong.
        if (decoded.contains("\uFFFD")) {
            throw bad("a character outside ASCII is unreadable, because the locale or its encoding is not UTF-8;"
                    + " set LC_ALL=C.UTF-8, or percent-encode it as UTF-8 (%C3%BC for a u with an umlaut)");
        }
        return decoded;
    }

    static UsageException bad(String why) {
        return new UsageException("bad DATABASE_URL: " + why);
    }
}
