package ingestgc;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import ingestgc.fixture.HostDb;
import ingestgc.fixture.Installation;
import ingestgc.fixture.Jar;
import ingestgc.fixture.Programs;
import ingestgc.fixture.Proxy;
import ingestgc.fixture.Proxy.Hold;
import ingestgc.fixture.Receiver;
import ingestgc.fixture.Receiver.Request;
import ingestgc.fixture.Result;
import ingestgc.fixture.Statement;
import ingestgc.lab.Soak;
import ingestgc.outbox.OutboxTest;
import java.io.OutputStream;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.function.Function;
import okhttp3.tls.HeldCertificate;
import org.junit.jupiter.api.RepeatedTest;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import tools.jackson.databind.JsonNode;

/** The jar as a process: signals, kills, and what the JVM around it must not change. */
@Tag("slow")
class ProcessIT extends Scenario {
    private Jar launch(String line) {
        return own(new Jar(
                List.of(Installation.launcher().toString()),
                Map.of("DATABASE_URL", environment.get("DATABASE_URL")),
                (line + " --webhook-allow 127.0.0.1/32").split(" ", -1)));
    }

    /** The promise is an exit within 10 s, with the report printed. */
    private static Result stop(Jar jar, String signal) {
        jar.signal(signal);
        return jar.await(10);
    }

    @ParameterizedTest
    @CsvSource({"TERM, 143", "INT, 130"})
    void aSignalEndsTheRunWithATrueReportAndFreesTheLease(String signal, int exit) {
        db.jobs("j", 5_000, "n1");
        Jar jar = launch("sweep --json --batch-size 1 --max-rate 200");
        until(() -> db.count("ingest_job") < 5_000);

        Result result = stop(jar, signal);

        assertThat(result.outcome())
                .isEqualTo("exit " + exit + ", interrupted: " + (5_000 - db.count("ingest_job"))
                        + " deleted, 0 skipped, 0 failed");
        assertThat(db.drift()).isEmpty();
        assertThat(db.sql("select holder, stop from ingest_gc.lease, ingest_gc.run"))
                .containsExactly("null interrupted");
    }

    @Test
    void aSignalEndsABackoff() {
        environment.put("DATABASE_URL", db.url(Programs.freePort()));
        Jar jar = launch("sweep --json");
        until(() -> jar.err().contains("trying again"));

        Result result = stop(jar, "TERM");

        assertThat(result.outcome()).isEqualTo("exit 143, interrupted: 0 deleted, 0 skipped, 0 failed");
        assertThat(result.out() + result.err()).doesNotContain("s3cr3t", "\tat ");
    }

    @Test
    void aSignalEndsALockWait() {
        for (int i = 0; i < 40; i++) {
            db.namespace("m" + i, "p" + i).job("j" + i, "m" + i);
        }
        host("update organization set name = 'held'");
        Jar jar = launch("sweep --json");
        awaitBlockedSession();

        assertThat(stop(jar, "TERM").outcome()).isEqualTo("exit 143, interrupted: 0 deleted, 40 skipped, 0 failed");
    }

    @Test
    void aSignalEndsARunWhoseNetworkHasGoneSilent() {
        db.job("j1", "n1");
        Proxy proxy = proxy();
        Hold delete = proxy.hold(Statement.DELETE);
        Jar jar = launch("sweep --json");
        delete.await();
        proxy.silent(true);

        assertThat(stop(jar, "TERM").outcome()).isEqualTo("exit 143, interrupted: 0 deleted, 0 skipped, 1 failed");
    }

    @ParameterizedTest
    @CsvSource({"sweep", "serve --listen 127.0.0.1:0"})
    void aSignalSettlesTheSendsInFlightAndAbandonsAHungOne(String command) {
        db.job("j1", "n1");
        db.endpoint("w1", "o1", receiver.on("/hung", Receiver.status(500), Receiver.HANG));
        CountDownLatch signalled = new CountDownLatch(1);
        db.endpoint("w2", "o1", receiver.on("/slow", Receiver.status(500), (request, exchange) -> {
            signalled.await();
            exchange.sendResponseHeaders(200, -1);
        }));
        sweep().ok();
        skipAhead();
        Jar jar = launch(command + " --webhook-timeout 1h");
        until(() -> receiver.requests().size() == 4);

        jar.signal("TERM");
        signalled.countDown();

        assertThat(jar.await(10).exit()).isEqualTo(143);

        assertThat(deliveries()).containsExactly("pending 2 stopped before the response arrived", "delivered 2");
    }

    @Test
    void aBatchCommitsAndFreesTheHostsRowsWhileTheProcessIsFrozen() {
        db.job("j1", "n1");
        HostDb gate = stallDeletes();
        Jar jar = launch("sweep --json");
        awaitStalledDelete();
        jar.signal("STOP");

        gate.sql("commit");

        until(() -> db.count("ingest_job") == 0);
        db.sql("select from namespace, organization for update nowait");
        jar.signal("CONT");
        assertThat(jar.await(60).outcome()).isEqualTo("exit 0, complete: 1 deleted, 0 skipped, 0 failed");
    }

    @Test
    void afterAKillTheLeaseLapsesTheRunShowsAsCrashedAndNothingIsLost() {
        db.jobs("j", 3, "n1");
        db.endpoint("w1", "o1", receiver.url("/"));
        Jar jar = launch("sweep --max-rate 0.001");
        until(() -> db.count("ingest_job") == 2);

        jar.close();

        assertThat(db.number("select ceil(extract(epoch from expires_at - now())) from ingest_gc.lease"))
                .isLessThanOrEqualTo(15);
        db.sql("update ingest_gc.lease set expires_at = expires_at - interval '15 seconds'");
        assertThat(sweep().at("stop", "deleted", "webhooks/delivered")).isEqualTo("complete 2 3");
        assertThat(cli("status --json").at("runs/1/state", "runs/1/deleted")).isEqualTo("crashed 1");
        assertThat(cli("status").out()).contains("crashed");
        assertSurvivors();
    }

    @Test
    void aSenderThatIsKilledLeavesAnAttemptOfUnknownOutcome() {
        db.job("j1", "n1");
        db.endpoint("w1", "o1", receiver.on("/", Receiver.HANG, Receiver.status(200)));
        Jar jar = launch("sweep");
        until(() -> receiver.requests().size() == 1);
        jar.close();

        skipAhead();
        cli("deliver").ok();

        assertThat(receiver.requests()).map(Request::attempt).containsExactly(1, 2);
        assertThat(db.sql("select outcome from ingest_gc.attempt order by number"))
                .containsExactly("unknown", "delivered");
    }

    @Test
    void theJvmsCharsetZoneLocaleAndProxyChangeNothing() {
        List<JsonNode> samples = OutboxTest.samples().toList();
        samples.forEach(sample -> OutboxTest.addJobOf(sample, db));
        db.job("young", "n1", "FAILED", "23 hours");
        db.endpoint("w1", "o1", receiver.url("/"));
        Receiver httpProxy = own(new Receiver());
        List<String> jvm = List.of(
                "-Dfile.encoding=ISO-8859-1",
                "-Duser.timezone=Asia/Tokyo",
                "-Duser.language=tr",
                "-Dhttp.nonProxyHosts=",
                "-Dhttp.proxyHost=127.0.0.1",
                "-Dhttp.proxyPort=" + URI.create(httpProxy.url("")).getPort());

        new Jar(db.url(), jvm, "sweep", "--webhook-allow", "127.0.0.1/32")
                .await(45)
                .ok();

        assertSurvivors("young");
        assertThat(httpProxy.requests()).isEmpty();
        assertThat(receiver.requests())
                .hasSize(3)
                .allSatisfy(request ->
                        OutboxTest.assertMatches(samples.get(request.job().charAt(1) - '1'), request));
    }

    @Test
    void httpsIsDeliveredOnlyToATrustedCertificateForThatHost(@TempDir Path folder) throws Exception {
        KeyStore trusted = KeyStore.getInstance("JKS");
        trusted.load(null, null);
        db.job("j1", "n1");
        for (String id : List.of("good", "misnamed", "untrusted")) {
            HeldCertificate certificate = new HeldCertificate.Builder()
                    .addSubjectAlternativeName(id.equals("misnamed") ? "other.example" : "127.0.0.1")
                    .build();
            if (!id.equals("untrusted")) {
                trusted.setCertificateEntry(id, certificate.certificate());
            }
            db.endpoint(id, "o1", own(Receiver.secure(certificate)).url("/"));
        }
        try (OutputStream file = Files.newOutputStream(folder.resolve("trusted"))) {
            trusted.store(file, new char[0]);
        }

        List<String> jvm = List.of("-Djavax.net.ssl.trustStore=" + folder.resolve("trusted"));
        new Jar(db.url(), jvm, "sweep", "--webhook-allow=127.0.0.1", "--webhook-linger=0")
                .await(45)
                .ok();

        assertThat(deliveries())
                .map(text -> text.replaceFirst(":.*", ""))
                .containsExactly("delivered 1", "pending 1 TLS failed", "pending 1 TLS failed");
    }

    @Test
    void theJarKnowsItsVersion() {
        assertThat(Jar.run("", "--version").ok().out()).matches("ingest-gc \\d+\\.\\d+\\.\\d+\n");
    }

    @RepeatedTest(8)
    void theEarliestErrorIsLogged() {
        assertThat(Jar.run("", "sweep", "oops").err()).endsWith("ERROR unknown argument oops\n");
    }

    @Test
    void aReaderThatStopsIsAQuietEndButAFullDiskIsAnError() {
        assumeTrue(Files.exists(Path.of("/dev/full")));
        db.jobs("j", 3_000, "n1");
        sweep().ok();
        String history = "\"$0\" -jar target/ingest-gc.jar history";
        Function<String, Result> shell =
                line -> new Jar(List.of("bash", "-o", "pipefail", "-c", line, Jar.JAVA), environment).await(60);

        Result cutShort = shell.apply(history + " | head -2");
        Result full = shell.apply(history + " > /dev/full");

        assertThat(cutShort.ok().out()).hasLineCount(2);
        assertThat(cutShort.err()).isEmpty();
        assertThat(full.exit()).isOne();
        assertThat(full.err()).contains("could not be written");
    }

    /** It is in this class so that both use one launcher, whose class-data cache is slow to make. */
    @Test
    @Timeout(240)
    void aSoakWithOneFaultOfEachKindBreaksNoPromise() {
        assertThat(Soak.run(1, 12)).isEmpty();
    }
}
