package ingestgc.sender;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import ingestgc.fixture.Programs;
import ingestgc.sender.Outcome.Delivered;
import ingestgc.sender.Outcome.Failed;
import java.io.OutputStream;
import java.net.InetAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.time.Duration;
import java.util.List;
import okhttp3.tls.HeldCertificate;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The server is OpenSSL's, on loopback, because Java's own refuses a name with an underscore. */
class ServerNameTest {
    private static final String TRUST_STORE = "javax.net.ssl.trustStore";

    private final HeldCertificate authority =
            new HeldCertificate.Builder().certificateAuthority(0).build();

    @TempDir
    private Path folder;

    @ParameterizedTest
    @CsvSource({
        "my_app.hooks.example,  my_app.hooks.example, *.hooks.example",
        "my_app.hooks.example,  my_app.hooks.example, my_app.hooks.example",
        "My_App.hooks.example., my_app.hooks.example, *.hooks.example",
        "app-.hooks.example,    app-.hooks.example,   *.hooks.example",
        "app.hooks.example,     app.hooks.example,    *.hooks.example",
        "hooks,                 hooks,                hooks"
    })
    void aServerThatPicksItsCertificateByNameIsToldTheName(String host, String served, String certified)
            throws Exception {
        assertThat(send(host, served, certified)).isEqualTo(new Delivered(200));
    }

    @Test
    void aTrustedCertificateForAnotherNameIsStillRefused() throws Exception {
        assertThat(send("my_app.hooks.example", "my_app.hooks.example", "other_app.hooks.example"))
                .isInstanceOfSatisfying(
                        Failed.class, failed -> assertThat(failed.reason()).startsWith("TLS failed"));
    }

    private Outcome send(String host, String served, String certified) throws Exception {
        assumeTrue(System.getenv("CI") != null || Programs.find("openssl").isPresent(), "openssl is not installed");
        certify("default.pem", "default.example");
        certify("named.pem", certified);
        String command = "openssl s_server -accept 127.0.0.1:0 -cert default.pem -cert2 named.pem -key2 named.pem"
                + " -servername " + served;
        Process server = new ProcessBuilder(command.split(" ", -1))
                .directory(folder.toFile())
                .redirectErrorStream(true)
                .start();
        try (DirectSender sender = trustingSender()) {
            String port = server.inputReader(UTF_8)
                    .lines()
                    .filter(line -> line.startsWith("ACCEPT"))
                    .findFirst()
                    .orElseThrow()
                    .replaceFirst(".*:", "");
            // It sends its standard input to the client.
            server.getOutputStream().write("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n".getBytes(UTF_8));
            server.getOutputStream().flush();
            return sender.send(new Message("w1", "evt_1", 0, 1, "https://" + host + ":" + port, "secret", "{}"));
        } finally {
            server.destroyForcibly().waitFor();
        }
    }

    private void certify(String file, String name) throws Exception {
        HeldCertificate held = new HeldCertificate.Builder()
                .addSubjectAlternativeName(name)
                .signedBy(authority)
                .build();
        Files.writeString(folder.resolve(file), held.certificatePem() + held.privateKeyPkcs8Pem());
    }

    private DirectSender trustingSender() throws Exception {
        KeyStore trusted = KeyStore.getInstance("JKS");
        trusted.load(null, null);
        trusted.setCertificateEntry("authority", authority.certificate());
        try (OutputStream file = Files.newOutputStream(folder.resolve("trusted"))) {
            trusted.store(file, new char[0]);
        }
        AddressPolicy loopback = new AddressPolicy(List.of(AddressPolicy.range("127.0.0.1")));
        String usual = System.setProperty(TRUST_STORE, folder.resolve("trusted").toString());
        try {
            return new DirectSender(
                    Duration.ofSeconds(30), loopback, name -> List.of(InetAddress.getLoopbackAddress()));
        } finally {
            System.getProperties().compute(TRUST_STORE, (key, ours) -> usual);
        }
    }
}
