package ingestgc.webhook;

import static ingestgc.lab.Receiver.status;
import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.lab.Receiver;
import ingestgc.lab.Receiver.Request;
import ingestgc.webhook.EndpointHealth.Endpoint;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class FairnessTest extends Scenario {
    private void aPausedEndpointWith(int deliveries) {
        db.jobs("j", deliveries, "n1");
        db.endpoint("dead", "o1", receiver.on("/dead", status(503)));
        environment.put("INGEST_GC_WEBHOOK_BACKOFF", "1m");
        sweep().ok();
    }

    private void endThePause() {
        db.sql("update ingest_gc.endpoint set wait_until = now()");
    }

    @Test
    void aHangingEndpointHoldsEightSlotsWhileAnotherGetsEverything() {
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
    void aDeadEndpointIsPausedAcrossRunsAndProbedWithOneRequest() {
        aPausedEndpointWith(50_000);
        cli("deliver").ok();
        assertThat(receiver.requests()).hasSize(16);
        assertThat(cli("status --json").at("endpoints/0/pending", "endpoints/0/pausedUntil"))
                .matches("50000 20.*Z");

        db.sql("update ingest_gc.endpoint set failing_since = now() - interval '10 minutes'");
        endThePause();
        List.of(start("deliver"), start("deliver")).forEach(run -> run.result().ok());

        assertThat(receiver.requests()).hasSize(17);
        assertThat(db.number("select round(extract(epoch from wait_until - now()) / 60) from ingest_gc.endpoint"))
                .isEqualTo(10);

        db.sql("update ingest_gc.endpoint set failing_since = now() - interval '7 days'");
        endThePause();
        assertThat(cli("deliver --json").at("webhooks/pending", "webhooks/parked"))
                .isEqualTo("0 50000");
        assertThat(receiver.requests()).hasSize(18);
        assertThat(cli("status").out())
                .contains("HTTP 503 (the endpoint failed for the whole retry schedule)", "--all shows the rest")
                .hasLineCount(33);
        assertThat(cli("status --json").json().get("parked")).hasSize(50_000);
        assertThat(cli("retry --json --endpoint dead").at("retried")).isEqualTo("50000");
    }

    @Test
    void aProbeThatSucceedsLetsTheRestFlow() {
        aPausedEndpointWith(40);
        receiver.on("/dead", status(200));

        skipAhead();

        assertThat(cli("deliver --json").at("webhooks/delivered")).isEqualTo("40");
        assertThat(db.count("ingest_gc.endpoint")).isZero();
    }

    @Test
    void retryLiftsThePause() {
        aPausedEndpointWith(40);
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
        aPausedEndpointWith(400);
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
    void manyHangingEndpointsLeaveASlotForANewcomer() {
        List<Endpoint> endpoints = IntStream.range(0, 101)
                .mapToObj(n -> new Endpoint("w" + n, true, 0, 8, false, null))
                .toList();
        Map<Endpoint, Integer> first = new Slots(Map.of()).deal(endpoints.subList(0, 100));
        Map<String, Integer> hanging = new HashMap<>();
        first.forEach((endpoint, slots) -> hanging.put(endpoint.id(), slots));

        assertThat(new Slots(hanging).free()).isEqualTo(256);
        assertThat(first.values()).containsOnly(2, 3);
        assertThat(new Slots(hanging).deal(endpoints))
                .containsAllEntriesOf(first)
                .containsEntry(endpoints.get(100), 1);
    }
}
