package ingestgc.sender;

import static ingestgc.fixture.Receiver.status;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.fixture.RawReceiver;
import ingestgc.fixture.Receiver;
import ingestgc.sender.Outcome.Delivered;
import ingestgc.sender.Outcome.Failed;
import ingestgc.sender.Outcome.Rejected;
import ingestgc.sender.Outcome.Stale;
import ingestgc.sender.Outcome.Throttled;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.UnknownHostException;
import java.time.Duration;
import java.time.ZoneOffset;
import java.time.ZonedDateTime;
import java.time.format.DateTimeFormatter;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import okhttp3.Dns;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Every URL here leads to this test's own server, and every name resolves to it. */
class SenderTest {
    private static final InetAddress LOOPBACK = InetAddress.getLoopbackAddress();

    @AutoClose
    private final Receiver receiver = new Receiver();

    @AutoClose
    private final DirectSender sender = sender("127.0.0.1/32");

    private static DirectSender sender(String... allowed) {
        return sender(name -> List.of(LOOPBACK), allowed);
    }

    private static DirectSender sender(Dns resolver, String... allowed) {
        AddressPolicy policy =
                new AddressPolicy(Stream.of(allowed).map(AddressPolicy::range).toList());
        return new DirectSender(Duration.ofSeconds(2), policy, resolver);
    }

    private static Message message(String url) {
        return new Message("w1", "evt_1", 0, 3, url, "secret", "{\"é\":1}");
    }

    private Outcome send(Receiver.Answer... script) {
        return sender.send(message(receiver.on("/", script)));
    }

    @ParameterizedTest
    @ValueSource(ints = {300, 304, 400, 401, 404, 407, 408, 421, 500})
    void anyOtherStatusIsOneRequestAndAFailure(int status) {
        Outcome outcome = send(status(status, "Location", "/elsewhere", "Retry-After", "0"));

        assertThat(outcome).isEqualTo(new Failed(status, "HTTP " + status, Duration.ZERO));
        assertThat(receiver.requests()).hasSize(1);
    }

    @Test
    void fiveRedirectsAreFollowedWithTheSameBytesAndASixthIsNot() {
        Receiver.Answer again = status(307, "Location", "/");

        assertThat(send(
                        again,
                        status(308, "Location", receiver.url("/")),
                        status(301, "Location", "/"),
                        again,
                        again,
                        status(204)))
                .isEqualTo(new Delivered(204));
        assertThat(receiver.requests())
                .hasSize(6)
                .allMatch(request -> request.method().equals("POST")
                        && request.body().equals("{\"é\":1}")
                        && request.isSignedWith("secret")
                        && request.attempt() == 3);

        assertThat(send(again)).isEqualTo(new Failed(307, "HTTP 307 after too many redirects", Duration.ZERO));
        assertThat(receiver.requests()).hasSize(12);
        assertThat(send(status(307, "Location", "mailto:a@b.example")))
                .isEqualTo(new Failed(307, "HTTP 307 without a usable Location", Duration.ZERO));
    }

    @Test
    void eachHopsAddressIsJudged() {
        Outcome outcome = send(status(307, "Location", receiver.url("/").replace("127.0.0.1", "127.0.0.2")));

        assertThat(outcome)
                .isEqualTo(new Rejected(0, "forbidden address 127.0.0.2: it is not public, and not in webhook-allow"));
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "127.0.0.1",
                "localhost",
                "inward.example",
                "2130706433",
                "0x7f.1",
                "127.1",
                "[::ffff:127.0.0.1]",
                "127.0.0.1."
            })
    void loopbackInAnySpellingIsReachedOnlyWhenAllowed(String host) {
        Message message = message(receiver.url("/").replace("127.0.0.1", host));
        try (DirectSender strict = sender()) {
            assertThat(strict.send(message))
                    .isInstanceOfSatisfying(
                            Rejected.class,
                            rejected -> assertThat(rejected.reason()).contains("127.0.0.1", "webhook-allow"));
        }
        assertThat(receiver.requests()).isEmpty();

        assertThat(sender.send(message)).isEqualTo(new Delivered(200));
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "",
                "not a URL",
                "ftp://127.0.0.1/",
                "file:///dev/null",
                "http://",
                "http://127.0.0.1:99999/",
                "http://127.0.0.256/"
            })
    void anInvalidUrlIsRejected(String url) {
        assertThat(sender.send(message(url)))
                .isEqualTo(new Rejected(0, "invalid URL: it must be an http or https address"));
    }

    @Test
    void retryAfterIsReadAsSecondsOrADate() {
        String date = DateTimeFormatter.RFC_1123_DATE_TIME.format(
                ZonedDateTime.now(ZoneOffset.UTC).plusHours(2));

        assertThat(((Throttled) send(status(429, "Retry-After", "120"))).retryAfter())
                .hasSeconds(120);
        assertThat(((Throttled) send(status(503, "Retry-After", date))).retryAfter())
                .isBetween(Duration.ofMinutes(110), Duration.ofHours(2));
        assertThat(((Throttled) send(status(503, "Retry-After", "9".repeat(30)))).retryAfter())
                .isGreaterThan(Duration.ofDays(1));
        assertThat(((Failed) send(status(503, "Retry-After", "soon"))).retryAfter())
                .isZero();
        assertThat(receiver.requests()).hasSize(4);
    }

    @Test
    void aHangEndsAtTheTimeoutAndADroppedConnectionIsNotSentAgain() {
        assertThat(send(Receiver.HANG)).isEqualTo(new Failed("timeout: no response within 2s", true));
        assertThat(send(Receiver.DROP, status(200)))
                .isEqualTo(new Failed("the connection ended without a valid response", true));
        assertThat(receiver.requests()).hasSize(2);
    }

    @Test
    void aHangOnAReusedConnectionIsATimeoutToo() {
        assertThat(send(status(200))).isEqualTo(new Delivered(200));
        assertThat(send(Receiver.HANG)).isEqualTo(new Failed("timeout: no response within 2s", true));
    }

    @Test
    void aStalledLookupEndsAtTheTimeout() {
        CompletableFuture<List<InetAddress>> answer = new CompletableFuture<>();
        try (DirectSender stalled = sender(name -> answer.join(), "127.0.0.1/32")) {
            assertThat(stalled.send(message(receiver.url("/").replace("127.0.0.1", "stalled.example"))))
                    .isEqualTo(new Failed("timeout: no response within 2s", false));
        } finally {
            answer.complete(List.of(LOOPBACK));
        }
    }

    @Test
    void aNameThatDoesNotResolveSaysSo() {
        Dns none = name -> {
            throw new UnknownHostException(name);
        };
        try (DirectSender lost = sender(none)) {
            assertThat(lost.send(message("http://lost.example")))
                    .isEqualTo(new Failed("the host name did not resolve", false));
        }
    }

    @Test
    void aReceiverThatAlwaysClosesMakesOneAttemptStaleAndNoMore() throws IOException {
        try (RawReceiver closing = new RawReceiver("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n", 1)) {
            List<Outcome> outcomes = Stream.generate(() -> sender.send(message(closing.url())))
                    .limit(20)
                    .toList();

            assertThat(outcomes).containsOnly(new Delivered(200), new Stale()).containsOnlyOnce(new Stale());
            assertThat(closing.bodies()).hasSize(19);
        }
    }

    @Test
    void theAttemptAfterAStaleOneIsNeverStaleWhereverItIsRedirected() {
        String drop = receiver.on("/drop", Receiver.DROP);
        for (String host : List.of("a.example", "b.example")) {
            receiver.on("/" + host, status(307, "Location", drop.replace("127.0.0.1", host)));
        }

        assertThat(sender.send(message(receiver.url("/a.example").replace("127.0.0.1", "a.example"))))
                .isEqualTo(new Stale());
        assertThat(sender.send(message(receiver.url("/b.example").replace("127.0.0.1", "b.example"))))
                .isEqualTo(new Failed("the connection ended without a valid response", true));
    }

    @Test
    void aSoundReceiversConnectionIsReused() throws IOException {
        try (RawReceiver sound = new RawReceiver("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok", 100)) {
            for (int i = 0; i < 20; i++) {
                assertThat(sender.send(message(sound.url()))).isEqualTo(new Delivered(200));
            }
            assertThat(sound.connections()).isLessThan(20);
        }
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "204 No Content|Content-Length: 2||ok",
                "204 No Content|Content-Length: 2||",
                "204 No Content|Transfer-Encoding: chunked||",
                "205 Reset Content|Content-Length: 2||ok",
                "304 Not Modified|Content-Length: 2||ok",
                "200 OK|Content-Length: 100||cut short",
                "200 OK|Content-Length: -5||ok",
                "200 OK|Content-Length: two||ok",
                "200 OK|Content-Length: 99999999999999999999||ok",
                "200 OK|Content-Length: 2|Content-Length: 5||ok",
                "200 OK|Transfer-Encoding: chunked||not a chunk|",
                "200 OK|Transfer-Encoding: chunked||2|ok|",
                "200 OK|Content-Encoding: gzip|Content-Length: 2||ok",
                "200 OK|no colon|: no name|X-Name: \u00ff\u0001|Content-Length: 0||",
                "200||",
                "500 Oops|Transfer-Encoding: chunked||not a chunk|"
            })
    void theStatusDecidesWhateverFollowsItAndTheNextWebhookIsUnharmed(String answer) throws IOException {
        int status = Integer.parseInt(answer.substring(0, 3));
        Outcome expected = status < 300 ? new Delivered(status) : new Failed(status, "HTTP " + status, Duration.ZERO);
        try (RawReceiver odd = new RawReceiver("HTTP/1.1 " + answer.replace("|", "\r\n"), 100)) {
            assertThat(sender.send(message(odd.url()))).isEqualTo(expected);
            assertThat(sender.send(message(odd.url()))).isEqualTo(expected);
            assertThat(odd.bodies()).hasSize(2);
        }
    }

    @Test
    void bytesPastTheEndOfAnAnswerCostAtMostOneStaleAttempt() throws IOException {
        try (RawReceiver odd = new RawReceiver("HTTP/1.1 204 No Content\r\n\r\nok", 100)) {
            assertThat(sender.send(message(odd.url()))).isEqualTo(new Delivered(204));
            assertThat(sender.send(message(odd.url()))).isIn(new Delivered(204), new Stale());
            assertThat(sender.send(message(odd.url()))).isEqualTo(new Delivered(204));
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 50})
    void anEndlessBodyIsCutOffAndItsStatusCounts(int millisBetweenChunks) {
        CompletableFuture<Boolean> cut = new CompletableFuture<>();

        Outcome outcome = send((request, exchange) -> {
            exchange.sendResponseHeaders(200, 0);
            try {
                while (true) {
                    exchange.getResponseBody().write(new byte[100]);
                    exchange.getResponseBody().flush();
                    Thread.sleep(millisBetweenChunks);
                }
            } finally {
                cut.complete(true);
            }
        });

        assertThat(outcome).isEqualTo(new Delivered(200));
        assertThat(cut).succeedsWithin(Duration.ofSeconds(30));
        assertThat(receiver.requests()).hasSize(1);
    }

    @Test
    void credentialsInTheUrlAreSentAndNeverQuoted() {
        String url = receiver.on("/t0ken", status(200), Receiver.DROP).replace("//", "//user:p%40ss@");

        sender.send(message(url));

        assertThat(receiver.requests().get(0).headers().getFirst("Authorization"))
                .isEqualTo("Basic dXNlcjpwQHNz");
        assertThat(sender.send(message(url)) + " " + message(url)).doesNotContain("t0ken", "p%40ss", "secret");
    }

    @Test
    void anHttp10ServerGetsEveryWebhook() throws IOException {
        try (ServerSocket server = new ServerSocket(0, 5, LOOPBACK)) {
            for (int i = 0; i < 3; i++) {
                CompletableFuture<Outcome> outcome = CompletableFuture.supplyAsync(
                        () -> sender.send(message("http://127.0.0.1:" + server.getLocalPort())));
                server.setSoTimeout(10_000);
                try (Socket client = server.accept()) {
                    while (client.getInputStream().read() != '}') {}
                    client.getOutputStream().write("HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nok".getBytes(UTF_8));
                }
                assertThat(outcome.join()).isEqualTo(new Delivered(200));
            }
        }
    }

    @Test
    void credentialsFollowARedirectWithinTheirOriginAndNeverToAnother() {
        try (Receiver other = new Receiver()) {
            other.on("/away", status(307, "Location", receiver.url("/back")));
            receiver.on("/moved", status(308, "Location", other.url("/away")));
            String url = receiver.on("/", status(301, "Location", receiver.url("/moved")))
                    .replace("//", "//user:p%40ss@");

            assertThat(sender.send(message(url))).isEqualTo(new Delivered(200));
            assertThat(receiver.requests())
                    .hasSize(3)
                    .allMatch(request ->
                            "Basic dXNlcjpwQHNz".equals(request.headers().getFirst("Authorization")));
            assertThat(other.requests().get(0).headers()).doesNotContainKey("Authorization");
        }
    }
}
