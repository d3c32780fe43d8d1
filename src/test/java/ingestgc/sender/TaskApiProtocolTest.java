package ingestgc.sender;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import ingestgc.fixture.TaskApiMock;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import javax.net.ssl.SSLSocket;
import okhttp3.HttpUrl;
import okhttp3.tls.HandshakeCertificates;
import okhttp3.tls.HeldCertificate;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** Checks which protocols {@link AgentsetSender} offers to a TLS server on loopback. */
@Timeout(value = 60, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class TaskApiProtocolTest {
    /** The client makes its offer before it sees the server's certificate, which it then refuses. */
    @Test
    void onlyHttp11IsOfferedSoThatASilentConnectionIsNotReused() throws Exception {
        HandshakeCertificates untrusted = new HandshakeCertificates.Builder()
                .heldCertificate(new HeldCertificate.Builder().build())
                .build();
        List<String> offered = new ArrayList<>();
        try (ServerSocket server = untrusted
                        .sslContext()
                        .getServerSocketFactory()
                        .createServerSocket(0, 1, InetAddress.getLoopbackAddress());
                AgentsetSender sender = new AgentsetSender(
                        new TaskApi(HttpUrl.get("https://127.0.0.1:" + server.getLocalPort()), TaskApiMock.KEY, 10),
                        Duration.ofSeconds(30))) {
            CompletableFuture<Outcome> outcome = CompletableFuture.supplyAsync(
                    () -> sender.send(new Message("w1", "evt_1", 0, 1, "http://127.0.0.1/", "secret", "{}")));
            try (SSLSocket client = (SSLSocket) server.accept()) {
                client.setHandshakeApplicationProtocolSelector((socket, protocols) -> {
                    offered.addAll(protocols);
                    return protocols.get(0);
                });
                assertThatIOException().isThrownBy(client::startHandshake);
            }
            assertThat(outcome.get()).isInstanceOf(Outcome.Deferred.class);
        }

        assertThat(offered).containsExactly("http/1.1");
    }
}
