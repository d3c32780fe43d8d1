package ingestgc.dispatch;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.fixture.RawReceiver;
import ingestgc.fixture.Receiver;
import ingestgc.outbox.WebhookSettings;
import org.junit.jupiter.api.Test;

/** Whole runs against receivers that Agentset delivers to, though they bend HTTP. */
class ReceiversTest extends Scenario {
    @Test
    void aReceiverThatClosesUnannouncedGetsEveryEventInOneRun() {
        RawReceiver closing = own(new RawReceiver("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n", 1));
        db.endpoint("w1", "o1", closing.url());
        for (int i = 0; i < 200; i++) {
            db.job("j" + i, "n1");
        }

        sweep().ok();

        assertThat(closing.bodies()).hasSize(200).doesNotHaveDuplicates();
        assertThat(deliveries()).hasSize(200).isSubsetOf("delivered 1", "delivered 2");
        assertThat(db.count("ingest_gc.attempt")).isBetween(200L, 200L + WebhookSettings.REQUESTS_PER_ENDPOINT);
    }

    @Test
    void a301And303AreDeliveredAndA302IsParkedAfterOneCopy() {
        for (int status : new int[] {301, 302, 303}) {
            db.endpoint("w" + status, "o1", receiver.on("/" + status, Receiver.status(status, "Location", "/new")));
        }
        db.job("j1", "n1");

        sweep();

        assertThat(deliveries())
                .containsExactly(
                        "delivered 1",
                        "parked 1 HTTP 302 does not confirm receipt: respond with 2xx, 307 or 308",
                        "delivered 1");
        assertThat(receiver.requests())
                .map(Receiver.Request::path)
                .containsExactlyInAnyOrder("/301", "/302", "/303", "/new");
    }
}
