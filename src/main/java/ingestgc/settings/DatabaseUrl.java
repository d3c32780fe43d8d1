package ingestgc.settings;

import static java.nio.charset.StandardCharsets.UTF_8;

import ingestgc.db.ConnectionSettings;
import java.net.URLDecoder;
import java.net.URLEncoder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.postgresql.PGProperty;
import org.slf4j.LoggerFactory;

/** Translates {@code DATABASE_URL}, as the host or JDBC spells it, for the driver. No error quotes any part of it. */
public final class DatabaseUrl {
    private static final Pattern URL = Pattern.compile("(?i)(?<jdbc>jdbc:)?postgres(?:ql)?://"
            + "(?:(?<user>[^:/?#]*)(?::(?<password>[^/?#]*))?@)?(?<hosts>[^/?#@]*)"
            + "(?:/(?<database>[^?#@]*))?(?:\\?(?<query>.*))?");
    private static final Pattern HOST = Pattern.compile("(?:\\[[\\p{XDigit}:.]+]|[\\w.-]+)(?::(\\d{1,5}))?");
    private static final String ENCODE = "percent-encode any / ? # @ or % in the password";

    /** libpq's and Prisma's names for what the driver calls otherwise. */
    private static final Map<String, String> RENAMED = Map.of(
            "channel_binding", "channelBinding",
            "sslnegotiation", "sslNegotiation",
            "gssencmode", "gssEncMode",
            "require_auth", "requireAuth",
            "sslidentity", "sslkey",
            "connect_timeout", "connectTimeout",
            "application_name", "ApplicationName");
    /** These tune the host's own client, and mean nothing to the server. */
    private static final List<String> IGNORED = List.of(
            "pgbouncer",
            "connection_limit",
            "pool_timeout",
            "schema",
            "statement_cache_size",
            "socket_timeout",
            "uselibpqcompat",
            "supa");

    private static final Map<String, List<String>> CHOICES = Map.of(
            "sslmode", List.of("disable", "allow", "prefer", "require", "verify-ca", "verify-full", "no-verify"),
            "channel_binding", List.of("disable", "prefer", "require"),
            "sslaccept", List.of("strict", "accept_invalid_certs"),
            "ssl", List.of("true", "false"),
            "target_session_attrs", List.of("any", "read-write", "primary"));
    private static final List<String> TLS = List.of("sslmode", "sslrootcert", "sslcert", "sslkey", "channel_binding");

    private DatabaseUrl() {}

    public static ConnectionSettings parse(@Nullable String given) {
        String text = Settings.unquote(Objects.requireNonNullElse(given, ""));
        if (text.isEmpty()) {
            throw bad("it is not set; give it Agentset's own, such as postgresql://localhost:5432/app");
        }
        Matcher url = URL.matcher(text);
        if (!url.matches()) {
            throw bad("expected a postgresql:// URL with a user, password, host and database; " + ENCODE);
        }
        checkHosts(url.group("hosts"));
        Map<String, String> driver = new HashMap<>();
        for (String part : List.of("user", "password")) {
            Optional.ofNullable(url.group(part)).ifPresent(value -> driver.put(part, decode(value, false)));
        }
        boolean jdbc = url.group("jdbc") != null;
        for (String parameter :
                Objects.requireNonNullElse(url.group("query"), "").split("&", -1)) {
            // An @ anywhere else suggests a password that was cut short, and its pieces must not be shown.
            if (!parameter.matches("|(user|password|sslpassword)=.*|[\\w.-]+(=[^@#]*)?")) {
                throw bad("a parameter is malformed; " + ENCODE);
            }
            String[] pair = parameter.split("=", 2);
            if (!parameter.isEmpty()) {
                add(driver, pair[0], pair.length == 1 ? "true" : decode(pair[1], jdbc));
            }
        }
        keepTlsMeaning(driver);
        String database = decode(Objects.requireNonNullElse(url.group("database"), ""), false);
        return new ConnectionSettings(
                "jdbc:postgresql://" + url.group("hosts") + "/" + URLEncoder.encode(database, UTF_8),
                Map.copyOf(driver));
    }

    private static void checkHosts(String hosts) {
        for (String host : hosts.split(",", -1)) {
            Matcher parts = HOST.matcher(host);
            int port = !parts.matches() ? 0 : Integer.parseInt(Objects.requireNonNullElse(parts.group(1), "5432"));
            if (port < 1 || port > 65_535) {
                throw bad("the host or port is missing or malformed; " + ENCODE);
            }
        }
    }

    private static void add(Map<String, String> driver, String name, String value) {
        List<String> choices = CHOICES.get(name);
        if (choices != null && !choices.contains(value)) {
            throw bad(name + " must be one of " + String.join(", ", choices));
        }
        String property = RENAMED.getOrDefault(name, name);
        if (name.equals("target_session_attrs")) {
            driver.put("targetServerType", value.equals("any") ? "any" : "primary");
        } else if (name.equals("sslaccept") || PGProperty.forName(property) != null) {
            driver.put(property, value);
        } else if (!IGNORED.contains(name)) {
            // Dropping one of these would weaken the connection, or lead to another database.
            if (name.toLowerCase(Locale.ROOT).matches(".*(ssl|tls|gss).*|host(addr)?|port|dbname|service")
                    || BadUsage.nearest(name, TLS).isPresent()) {
                throw BadUsage.unknown("bad DATABASE_URL: the parameter " + name + " is not supported", name, TLS);
            }
            LoggerFactory.getLogger(DatabaseUrl.class).warn("DATABASE_URL: ignoring the unknown parameter {}", name);
        }
    }

    /** Where the driver reads a parameter more weakly than libpq, Prisma or Node would, say it the driver's way. */
    private static void keepTlsMeaning(Map<String, String> driver) {
        // Unless it comes with a key file, sslcert is Prisma's name for the server's authority.
        boolean hasKey = !driver.getOrDefault("sslkey", ".p12").endsWith(".p12");
        if (driver.containsKey("sslcert") && !driver.containsKey("sslrootcert") && !hasKey) {
            driver.put("sslrootcert", driver.remove("sslcert"));
        }
        boolean systemRoots = driver.remove("sslrootcert", "system");
        String mode = driver.getOrDefault("sslmode", "true".equals(driver.get("ssl")) ? "verify-full" : "prefer");
        if (("strict".equals(driver.remove("sslaccept")) || systemRoots) && !mode.equals("disable")) {
            mode = "verify-full";
        } else if (mode.equals("require") && driver.containsKey("sslrootcert")) {
            mode = "verify-ca";
        } else if (mode.equals("no-verify")) {
            mode = "require";
        }
        driver.put("sslmode", mode);
        boolean ownRoots = driver.containsKey("sslrootcert")
                || Files.exists(Path.of(System.getProperty("user.home"), ".postgresql", "root.crt"));
        if (mode.equals("verify-full") && (systemRoots || !ownRoots) && !driver.containsKey("sslkey")) {
            driver.putIfAbsent("sslfactory", "org.postgresql.ssl.DefaultJavaSSLFactory");
        }
    }

    /** A plus is a space only in the parameters of a JDBC URL. */
    private static String decode(String text, boolean plusIsSpace) {
        try {
            return URLDecoder.decode(plusIsSpace ? text : text.replace("+", "%2B"), UTF_8);
        } catch (IllegalArgumentException e) {
            throw bad("a % is not followed by two hex digits; " + ENCODE);
        }
    }

    private static BadUsage bad(String why) {
        return new BadUsage("bad DATABASE_URL: " + why);
    }
}
