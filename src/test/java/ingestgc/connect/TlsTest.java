package ingestgc.connect;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.fixture.Jar;
import ingestgc.fixture.Postgres;
import ingestgc.fixture.Programs;
import ingestgc.fixture.Result;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.security.KeyPair;
import java.util.List;
import java.util.function.Function;
import okhttp3.tls.HeldCertificate;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@Tag("slow")
class TlsTest extends Scenario {
    /** Making an RSA key takes up to a second, so the certificates share one. */
    private static final KeyPair RSA =
            new HeldCertificate.Builder().rsa2048().build().keyPair();

    private static final String CHECKED = "encrypted; the certificate and its host name were checked";
    private static final String ANY_NAME = "encrypted; the certificate was checked, but not its host name";
    private static final String UNCHECKED = "encrypted; the certificate was not checked";
    private static final String[] WAYS_OUT = {"sslrootcert=FILE", "sslmode=no-verify", "sslmode=disable"};

    private final HeldCertificate authority =
            new HeldCertificate.Builder().certificateAuthority(0).build();

    @TempDir
    private Path folder;

    /** Returns the parameter that trusts the new server. */
    private String serverNamed(String name, String authentication) throws IOException {
        Postgres server = ownServer("-c fsync=off");
        HeldCertificate own =
                signed(name).addSubjectAlternativeName(name).keyPair(RSA).build();
        server.write("server.crt", own.certificatePem());
        server.write("server.key", own.privateKeyPkcs8Pem());
        server.write("ca.crt", authority.certificatePem());
        server.write("postgresql.auto.conf", "ssl = on\nssl_ca_file = 'ca.crt'\n");
        server.write("pg_hba.conf", "hostssl all all 127.0.0.1/32 " + authentication + "\n");
        db.close();
        server.down("fast");
        server.up();
        return "sslrootcert=" + file("ca.pem", authority.certificatePem());
    }

    private HeldCertificate.Builder signed(String name) {
        return new HeldCertificate.Builder().commonName(name).signedBy(authority);
    }

    /** A temporary file is its owner's alone, as the driver wants of a key. */
    private Path file(String suffix, String text) throws IOException {
        return Files.writeString(Files.createTempFile(folder, "", suffix), text);
    }

    private String identity(HeldCertificate client, Path key) throws IOException {
        return "&sslcert=" + file(".crt", client.certificatePem()) + "&sslkey=" + key;
    }

    private String link(String query) {
        return linkOf(db.url() + "?" + query);
    }

    private String linkOf(String url) {
        environment.put("DATABASE_URL", url);
        return cli("doctor --json").ok().at("checks/1/detail");
    }

    private String refusal(String query) {
        environment.put("DATABASE_URL", db.url() + "?" + query);
        Result result = sweep("--recovery-budget 1s");
        assertThat(result.exit()).as(query).isOne();
        assertThat(result.err()).as(query).doesNotContain("trying again", "w0rd");
        return result.err();
    }

    @Test
    void anUntrustedCertificateIsRefusedAtOnceUnlessTheUrlWaivesTheCheck() throws IOException {
        String trusted = serverNamed("127.0.0.1", "scram-sha-256");
        Path other = file(".pem", new HeldCertificate.Builder().build().certificatePem());

        for (String query : List.of(trusted, "sslmode=require&channel_binding=require&" + trusted)) {
            assertThat(link(query)).as(query).isEqualTo(CHECKED);
        }
        for (String query : List.of("", "ssl=no-verify", "sslmode=no-verify", "sslmode=require&uselibpqcompat=true")) {
            assertThat(link(query)).as(query).isEqualTo(UNCHECKED);
        }
        assertThat(linkOf("jdbc:" + db.url() + "?sslmode=require")).isEqualTo(UNCHECKED);
        assertThat(linkOf("jdbc:" + db.url() + "?sslmode=allow")).isEqualTo(UNCHECKED);
        assertThat(link("sslmode=require&sslfactory=org.postgresql.ssl.NonValidatingFactory"))
                .endsWith("is left to org.postgresql.ssl.NonValidatingFactory");
        for (String query :
                List.of("sslmode=prefer", "sslmode=require", "ssl=1", "sslaccept=strict", "sslrootcert=" + other)) {
            assertThat(refusal(query)).contains(WAYS_OUT);
        }
        assertThat(refusal("sslrootcert=" + folder.resolve("missing.pem"))).contains("missing.pem");
    }

    @Test
    void aCertificateForAnotherHostPassesOnlyWithLibpqsMeanings() throws IOException {
        String trusted = serverNamed("db.example", "scram-sha-256");

        assertThat(refusal("sslmode=verify-ca&" + trusted)).contains(WAYS_OUT);
        assertThat(link("sslmode=verify-ca&uselibpqcompat=true&" + trusted)).isEqualTo(ANY_NAME);
        assertThat(linkOf("jdbc:" + db.url() + "?sslmode=verify-ca&" + trusted)).isEqualTo(ANY_NAME);
    }

    @Test
    void aServerWithoutTlsIsRefusedOnceAnythingAsksForTls() {
        assertThat(link("")).startsWith("not encrypted");
        assertThat(linkOf("jdbc:" + db.url() + "?sslmode=prefer")).startsWith("not encrypted");
        assertThat(refusal("sslmode=prefer")).contains(WAYS_OUT);
        assertThat(refusal("sslmode=disable&channel_binding=require")).contains("[08004]");

        environment.put("PGSSLMODE", "verify-full");
        assertThat(refusal("")).contains(WAYS_OUT);
        assertThat(link("sslmode=disable")).startsWith("not encrypted");
    }

    @Test
    void aClientCertificateLogsInWithAnRsaOrEllipticCurveKey() throws IOException {
        String trusted = serverNamed("127.0.0.1", "cert");

        for (HeldCertificate client : List.of(
                signed("postgres").keyPair(RSA).build(),
                signed("postgres").ecdsa256().build())) {
            for (String suffix : List.of(".key", ".pem")) {
                assertThat(link(trusted + identity(client, file(suffix, client.privateKeyPkcs8Pem()))))
                        .isEqualTo(CHECKED);
            }
        }
        assertThat(refusal(trusted)).contains("client certificate");

        HeldCertificate careless = signed("postgres").build();
        Path open = file(".key", careless.privateKeyPkcs8Pem());
        Files.setPosixFilePermissions(open, PosixFilePermissions.fromString("rw-r--r--"));
        assertThat(refusal(trusted + identity(careless, open))).contains("0600").doesNotContain("no-verify");

        HeldCertificate expired = signed("postgres").validityInterval(0, 1_000).build();
        assertThat(refusal(trusted + identity(expired, file(".key", expired.privateKeyPkcs8Pem()))))
                .contains("has expired")
                .doesNotContain("no-verify");
    }

    @Test
    void aPkcs1KeyLogsInAfterTheCommandThatTheErrorGives() throws IOException {
        installed("openssl");
        String trusted = serverNamed("127.0.0.1", "cert");
        HeldCertificate client = signed("postgres").keyPair(RSA).build();
        environment.put(
                "DATABASE_URL", db.url() + "?" + trusted + identity(client, file(".key", client.privateKeyPkcs1Pem())));

        Result result = sweep();
        assertThat(result.exit()).isEqualTo(2);
        String command = result.err().replaceFirst("(?s).*(openssl [^\n]*).*", "$1");
        Programs.run(List.of("sh", "-c", "cd '" + folder + "' && " + command));

        assertThat(link(trusted + identity(client, folder.resolve("client-key.pem"))))
                .isEqualTo(CHECKED);
    }

    /** Only 127.0.0.1 listens. A JVM reads its file of hosts when it starts, so this needs the jar. */
    @Test
    void theOtherAddressesOfANameAreTriedWithTheSameCheck() throws IOException {
        String trust = serverNamed("db.test", "scram-sha-256");
        Path hosts = file("hosts", "127.0.0.2 db.test other.test\n127.0.0.3 db.test\n127.0.0.1 db.test other.test\n");
        Function<String, Result> doctor = name -> own(new Jar(
                        db.url().replace("127.0.0.1", name) + "?" + trust,
                        List.of("-Djdk.net.hosts.file=" + hosts),
                        "doctor"))
                .await(60);

        assertThat(doctor.apply("db.test").ok().out()).contains(CHECKED);
        assertThat(doctor.apply("other.test").out()).contains("could not be verified", "Not ready");
    }
}
