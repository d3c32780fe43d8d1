package ingestgc.connect;

import static ingestgc.connect.DatabaseUrl.bad;
import static java.nio.charset.StandardCharsets.ISO_8859_1;

import ingestgc.input.UsageException;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.postgresql.ssl.DefaultJavaSSLFactory;

/**
 * Translates the TLS parameters of a database URL into JDBC driver properties. The translation is needed because the
 * driver interprets parameters such as {@code sslmode} less strictly than Agentset's client does.
 */
final class TlsParameters {
    static final List<String> MODES =
            List.of("disable", "allow", "prefer", "require", "verify-ca", "verify-full", "no-verify");

    /**
     * Matches the header of a PEM private key that the JDBC driver cannot read: a PKCS#1, SEC 1 or encrypted key. The
     * only PEM format that the driver supports is unencrypted PKCS#8.
     */
    private static final Pattern OTHER_PEM_KEY = Pattern.compile("-----BEGIN \\w+ PRIVATE KEY-----");

    private TlsParameters() {}

    /**
     * Replaces the TLS entries in {@code parameters} with the equivalent JDBC driver properties.
     *
     * @param jdbc whether the parameters come from a {@code jdbc:} URL
     * @param pgSslMode the value of {@code PGSSLMODE}, or an empty string if it is not set
     */
    static void translate(Map<String, String> parameters, boolean jdbc, String pgSslMode) {
        String mode = jdbc ? jdbcMode(parameters) : agentsetMode(parameters, pgSslMode);
        boolean systemRoots = parameters.remove("sslrootcert", "system");
        if ((systemRoots || "strict".equals(parameters.get("sslaccept"))) && !mode.equals("disable")) {
            mode = "verify-full";
        }
        parameters.keySet().removeAll(List.of("ssl", "sslaccept", "uselibpqcompat"));
        parameters.put("sslmode", mode);
        if (mode.equals("disable")) {
            return;
        }
        if (parameters.containsKey("sslidentity")) {
            parameters.put("sslkey", parameters.remove("sslidentity"));
        }
        if (isPrismaAuthority(parameters)) {
            parameters.put("sslrootcert", parameters.remove("sslcert"));
        }
        if (!parameters.containsKey("sslfactory")) {
            prepareClientKey(parameters);
            if (mode.equals("verify-full") && (systemRoots || !hasOwnRoots(parameters))) {
                trustJavaRoots(parameters);
            }
        }
    }

    /**
     * Returns the JDBC {@code sslmode} that matches how Agentset's database client, node-postgres 8.16, would interpret
     * the URL. Unlike the JDBC driver, that client never falls back from TLS to an unencrypted connection.
     */
    private static String agentsetMode(Map<String, String> url, String pgSslMode) {
        String mode = url.get("sslmode");
        if (mode != null) {
            return "true".equals(url.get("uselibpqcompat")) ? compatibleMode(mode, url) : strictMode(mode);
        }
        if (Stream.of("sslrootcert", "sslcert", "sslkey").anyMatch(url::containsKey)) {
            return "verify-full";
        }
        if (url.containsKey("ssl") || "direct".equals(url.get("sslNegotiation"))) {
            return strictMode(url.getOrDefault("ssl", "true"));
        }
        if (!pgSslMode.isEmpty() && !MODES.contains(pgSslMode)) {
            throw new UsageException("PGSSLMODE must be one of " + String.join(", ", MODES));
        }
        // Without PGSSLMODE, or with "allow", Agentset does not request TLS. Using TLS when the server offers it is at
        // least as secure.
        return pgSslMode.isEmpty() || pgSslMode.equals("allow") ? "prefer" : strictMode(pgSslMode);
    }

    private static String strictMode(String value) {
        return switch (value) {
            case "disable", "false", "0" -> "disable";
            case "no-verify" -> "require";
            default -> "verify-full";
        };
    }

    private static String compatibleMode(String mode, Map<String, String> url) {
        if (mode.equals("verify-ca") && !hasAuthority(url)) {
            throw bad("with uselibpqcompat, sslmode=verify-ca needs sslrootcert=FILE");
        }
        return switch (mode) {
            case "disable", "verify-ca" -> mode;
            case "prefer" -> "require";
            case "require" -> hasAuthority(url) ? "verify-ca" : "require";
            default -> "verify-full";
        };
    }

    private static String jdbcMode(Map<String, String> url) {
        String ssl = url.getOrDefault("ssl", "false");
        String mode = url.getOrDefault("sslmode", strictMode(ssl).replace("disable", "prefer"));
        // With sslmode=require, the driver would ignore the CA certificate that the URL specifies.
        return mode.equals("require") && hasAuthority(url) ? "verify-ca" : mode.replace("no-verify", "require");
    }

    private static boolean hasAuthority(Map<String, String> url) {
        return url.containsKey("sslrootcert") || isPrismaAuthority(url);
    }

    /**
     * Returns whether the URL's {@code sslcert} parameter names the server's CA certificate, which is its meaning in
     * Prisma. The parameter is instead taken to name a client certificate if the URL also has {@code sslrootcert}, or
     * has an {@code sslkey} that is not a PKCS#12 file.
     */
    private static boolean isPrismaAuthority(Map<String, String> url) {
        return !url.getOrDefault("sslcert", "").isEmpty()
                && !url.containsKey("sslrootcert")
                && url.getOrDefault("sslkey", ".p12").endsWith(".p12");
    }

    private static boolean hasOwnRoots(Map<String, String> driver) {
        return driver.containsKey("sslrootcert")
                || Files.exists(Path.of(System.getProperty("user.home"), ".postgresql", "root.crt"));
    }

    private static void trustJavaRoots(Map<String, String> driver) {
        // DefaultJavaSSLFactory, which uses Java's trust store, would not send the client certificate.
        if (!driver.getOrDefault("sslkey", "").isEmpty()) {
            throw bad("a client certificate also requires the server's CA certificate: add sslrootcert=FILE"
                    + " (for a public CA, use the system's bundle, such as" + " /etc/ssl/certs/ca-certificates.crt)");
        }
        driver.put("sslfactory", DefaultJavaSSLFactory.class.getName());
    }

    private static void prepareClientKey(Map<String, String> driver) {
        String key = driver.getOrDefault("sslkey", "");
        String certificate = driver.getOrDefault("sslcert", "");
        if (key.isEmpty() || certificate.isEmpty()) {
            return;
        }
        try (InputStream keyFile = new FileInputStream(key);
                InputStream certificateFile = new FileInputStream(certificate)) {
            String text = new String(keyFile.readAllBytes(), ISO_8859_1);
            if (OTHER_PEM_KEY.matcher(text).find()) {
                throw bad("sslkey is not an unencrypted PKCS#8 key; set sslkey=client-key.pem after running:"
                        + " openssl pkcs8 -topk8 -nocrypt -in '" + key + "' -out client-key.pem");
            }
            if (text.contains("-----BEGIN PRIVATE KEY-----")) {
                // The driver assumes that a PEM key is an RSA key unless the algorithm is specified.
                driver.putIfAbsent(
                        "pemKeyAlgorithm",
                        CertificateFactory.getInstance("X.509")
                                .generateCertificate(certificateFile)
                                .getPublicKey()
                                .getAlgorithm());
            }
        } catch (IOException | CertificateException e) {
            throw bad("cannot read sslkey or sslcert: " + e.getMessage());
        }
    }
}
