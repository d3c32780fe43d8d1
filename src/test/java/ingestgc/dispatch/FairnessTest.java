package ingestgc.dispatch;

import static ingestgc.fixture.Receiver.status;
import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.Scenario.Running;
import ingestgc.fixture.Receiver;
import ingestgc.fixture.Receiver.Request;
import ingestgc.fixture.ServerCost;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** An endpoint that hangs or fails costs the others nothing, and is not flooded itself. */
class FairnessTest extends Scenario {
    private void anOpenBreakerWith(int deliveries) {
        db.jobs("j", deliveries, "n1");
        db.endpoint("dead", "o1", receiver.on("/dead", status(503)));
        environment.put("INGEST_GC_WEBHOOK_BACKOFF", "1m");
        sweep().ok();
    }

    private void endTheWait() {
        db.sql("update ingest_gc.endpoint set wait_until = now()");
    }

    @Test
    void aHangingEndpointGetsEightRequestsWhileAnotherGetsEverything() {
        db.jobs("j", 200, "n1");
        db.endpoint("hanging", "o1", receiver.on("/hanging", Receiver.HANG));
        db.endpoint("healthy", "o1", receiver.url("/healthy"));
        Running sweep = start("sweep --json --webhook-timeout 1h");

        until(() -> receiver.requests("/healthy").size() == 200);

        assertThat(sweep.stop().at("stop", "webhooks/delivered", "webhooks/pending"))
                .isEqualTo("interrupted 200 200");
        assertThat(receiver.requests("/hanging")).hasSize(8);
    }

    @Test
    void aDeadEndpointsBreakerStaysOpenAcrossRunsAndItIsProbedWithOneRequest() {
        anOpenBreakerWith(50_000);
        cli("deliver").ok();
        assertThat(receiver.requests()).hasSize(16);
        assertThat(cli("status --json").at("endpoints/0/pending", "endpoints/0/pausedUntil"))
                .matches("50000 20.*Z");

        db.sql("update ingest_gc.endpoint set failing_since = now() - interval '10 minutes'");
        endTheWait();
        List.of(start("deliver"), start("deliver")).forEach(run -> run.result().ok());

        assertThat(receiver.requests()).hasSize(17);
        assertThat(db.number("select round(extract(epoch from wait_until - now()) / 60) from ingest_gc.endpoint"))
                .isEqualTo(10);

        db.sql("update ingest_gc.endpoint set failing_since = now() - interval '7 days'");
        endTheWait();
        assertThat(cli("deliver --json").at("webhooks/pending", "webhooks/parked"))
                .isEqualTo("0 50000");
        assertThat(receiver.requests()).hasSize(18);
        assertThat(cli("status").out())
                .contains("HTTP 503 (the endpoint failed for the whole retry schedule)", "--endpoint ID");
        assertThat(cli("status --endpoint dead").out())
                .contains("--all shows the rest")
                .hasLineCount(35);
        assertThat(cli("status --json").json().get("parked")).hasSize(50_000);
        assertThat(cli("retry --json --endpoint dead").at("retried")).isEqualTo("50000");
    }

    @Test
    void aProbeThatSucceedsLetsTheRestFlow() {
        anOpenBreakerWith(40);
        receiver.on("/dead", status(200));

        skipAhead();

        assertThat(cli("deliver --json").at("webhooks/delivered")).isEqualTo("40");
        assertThat(db.count("ingest_gc.endpoint")).isZero();
    }

    @Test
    void retryClosesTheBreaker() {
        anOpenBreakerWith(40);
        receiver.on("/dead", status(200));

        cli("retry --endpoint dead").ok();

        assertThat(cli("deliver --json").at("webhooks/delivered")).isEqualTo("40");
    }

    @Test
    void aReceiverThatRefusesEveryFirstAttemptStillGetsEverything() {
        db.jobs("j", 40, "n1");
        db.endpoint(
                "w1",
                "o1",
                receiver.on(
                        "/",
                        (request, exchange) -> exchange.sendResponseHeaders(request.attempt() == 1 ? 500 : 200, -1)));

        assertThat(sweep("--webhook-backoff 100ms --webhook-linger 30s").at("webhooks/delivered"))
                .isEqualTo("40");
    }

    @Test
    void twoDispatchersSendEachDeliveryOnce() {
        anOpenBreakerWith(400);
        db.sql("update \"Webhook\" set url = ?", receiver.url("/mended"));
        skipAhead();
        cli("retry --all").ok();

        List.of(start("deliver"), start("deliver")).forEach(run -> run.result().ok());

        assertThat(receiver.requests("/mended"))
                .map(Request::event)
                .hasSize(400)
                .doesNotHaveDuplicates();
    }

    @Test
    void manyHangingEndpointsLeaveRoomForANewcomer() {
        db.jobs("j", 10, "n1");
        IntStream.range(0, 100).forEach(n -> db.endpoint("w" + n, "o1", receiver.on("/hanging", Receiver.HANG)));
        start("sweep --webhook-timeout 1h");
        until(() -> receiver.requests("/hanging").size() >= 100);
        db.endpoint("newcomer", "o1", receiver.url("/newcomer"));
        db.pendingDeliveries("newcomer", 20);

        until(() -> receiver.requests("/newcomer").size() == 20);
        assertThat(receiver.requests("/hanging")).hasSizeLessThanOrEqualTo(256);
    }

    @Test
    void oneCustomersDeliveriesAreFoundWithoutReadingAnothers() {
        db.namespace("n2", "o2").jobs("j", 3, "n2");
        db.endpoint("w2", "o2", receiver.on("/", status(500), status(500), status(500), status(200)));
        sweep().ok();
        db.endpoint("w1", "o1", receiver.url("/large"));
        db.pendingDeliveries("w1", 20_000);
        db.sql("update ingest_gc.delivery set ready = id % 2 = 0, due_at = now() - interval '1 hour'"
                + " where endpoint_id = 'w1'");
        db.sql("update ingest_gc.delivery set due_at = now() where endpoint_id = 'w2'");

        double events = ServerCost.buffers(
                db,
                "^event$",
                () -> assertThat(cli("deliver --json --organization o2").at("webhooks/delivered"))
                        .isEqualTo("3"));
        assertThat(events).isLessThan(200);
        assertThat(receiver.requests("/large")).isEmpty();
    }
}
