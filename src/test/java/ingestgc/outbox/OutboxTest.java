package ingestgc.outbox;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.fixture.HostDb;
import ingestgc.fixture.Programs;
import ingestgc.fixture.Receiver;
import ingestgc.fixture.Receiver.Request;
import ingestgc.sender.Signature;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

public class OutboxTest extends Scenario {
    public static Stream<JsonNode> samples() {
        return JsonMapper.shared()
                .readTree(Programs.resource("webhook-samples.json"))
                .valueStream();
    }

    /** Adds the job that the host's sample is about. */
    public static void addJobOf(JsonNode sample, HostDb db) {
        JsonNode data =
                JsonMapper.shared().readTree(sample.get("body").asString()).get("data");
        String id = data.get("id").asString().substring(4);
        db.job(id, "n1");
        db.sql(
                "update ingest_job set name = ?, error = ?, \"createdAt\" = ?::timestamp where id = ?",
                data.get("name").stringValue(null),
                data.get("error").stringValue(null),
                data.get("createdAt").asString(),
                id);
    }

    /** Only the event's random id and the time of deletion differ from what the host sent. */
    public static void assertMatches(JsonNode sample, Request request) {
        String time =
                JsonMapper.shared().readTree(request.body()).get("createdAt").asString();
        String expected = sample.get("body").asString();
        assertThat(request.event()).matches("evt_[A-Za-z0-9_-]{25}");
        assertThat(time).matches(".*T..:..:..\\.\\d{3}Z");
        assertThat(Duration.between(Instant.parse(time), Instant.now()).abs()).isLessThan(Duration.ofMinutes(10));
        assertThat(request.body())
                .isEqualTo(expected.replaceFirst("evt_[\\w-]+", request.event())
                        .replace("2026-01-02T03:04:05.060Z", time));
        assertThat(request.isSignedWith(sample.get("secret").asString())).isTrue();
    }

    @ParameterizedTest
    @MethodSource("samples")
    void bodyHeadersAndSignatureAreTheHosts(JsonNode sample) {
        addJobOf(sample, db);
        db.endpoint("w1", "o1", receiver.url("/"));

        sweep().ok();

        Request request = receiver.requests().get(0);
        assertMatches(sample, request);
        assertThat(Stream.of("Content-Type", "User-Agent", "Ingest-Gc-Attempt").map(request.headers()::getFirst))
                .containsExactly("application/json", "Agentset-Webhook/1.0", "1");
        assertThat(Signature.of(
                        sample.get("body").asString().getBytes(UTF_8),
                        sample.get("secret").asString()))
                .isEqualTo(sample.get("signature").asString());
    }

    @Test
    void anEmptySecretStillSigns() {
        assertThat(Signature.of(new byte[0], ""))
                .isEqualTo("b613679a0814d9ec772f95d778c35fc5ff1697c493715653c6c712144292c5ad");
    }

    @Test
    void anyNameStaysTextAndAPrefixIsNotDoubled() {
        String name = "%s %1$s ' \\ \" {0} ? </script>\u2028"
                + new Random(7)
                        .ints(300, 1, 0x250)
                        .collect(StringBuilder::new, StringBuilder::appendCodePoint, StringBuilder::append);
        db.namespace("ns_x", "org_y").job("job_z", "ns_x");
        db.sql("update ingest_job set name = ?", name);
        db.endpoint("w1", "org_y", receiver.url("/"));

        sweep().ok();

        JsonNode data =
                JsonMapper.shared().readTree(receiver.requests().get(0).body()).get("data");
        assertThat(Stream.of("id", "namespaceId", "organizationId", "name")
                        .map(field -> data.get(field).asString()))
                .containsExactly("job_z", "ns_x", "org_y", name);
    }

    @Test
    void eachRoutingRuleHoldsAndAJobIsOneEvent() {
        db.namespace("n2", "o1").namespace("n3", "off").namespace("n4", "other");
        List.of("1", "2", "3").forEach(n -> db.job("j" + n, "n" + n));
        for (String id : List.of("all", "scoped", "disabled", "uninterested", "string", "object", "null", "nested")) {
            db.endpoint(id, "o1", receiver.url("/" + id));
        }
        db.endpoint("off", "off", receiver.url("/off"));
        db.endpoint("other", "other", receiver.url("/other"));
        db.sql("""
                insert into "NamespaceWebhook" values ('x', 'n2', 'scoped');
                update organization set "webhookEnabled" = false where id = 'off';
                update "Webhook" set "disabledAt" = now() where id = 'disabled';
                update "Webhook" w set triggers = v.triggers::jsonb
                from (values ('uninterested', '["ingest_job.ready"]'), ('string', '"ingest_job.deleted"'),
                    ('null', 'null'),
                             ('object', '{"ingest_job.deleted": 1}'),
                             ('nested', '[["ingest_job.deleted"]]')) v (id, triggers)
                where w.id = v.id""");

        assertThat(sweep("--dry-run").at("webhooks/queued")).isEqualTo("3");
        assertThat(sweep().at("deleted", "webhooks"))
                .isEqualTo("3 {\"queued\":3,\"delivered\":3,\"handedOver\":0,\"pending\":0,\"parked\":0}");

        assertThat(receiver.requests().stream().map(request -> request.path() + " " + request.job()))
                .containsExactlyInAnyOrder("/all j1", "/all j2", "/scoped j2");
        assertThat(receiver.requests().stream().map(Request::event).distinct()).hasSize(2);
    }

    @Test
    void aDeletionThatFailsAtItsCommitLeavesNothingBehind() {
        db.job("j1", "n1");
        db.endpoint("w1", "o1", receiver.url("/"));
        db.sql("""
                create function veto() returns trigger language plpgsql as $$ begin raise 'vetoed'; end $$;
                create constraint trigger veto after delete
                    on ingest_job initially deferred for each row execute function veto()""");

        assertThat(sweep().outcome()).isEqualTo("exit 1, complete: 0 deleted, 0 skipped, 1 failed");

        assertSurvivors("j1");
        assertThat(db.count("ingest_gc.event")
                        + db.count("ingest_gc.delivery")
                        + db.count("ingest_gc.batch where outcome = 'committed'"))
                .isZero();
        assertThat(receiver.requests()).isEmpty();
    }

    @Test
    void theClaimIsCommittedAndNoTransactionIsOpenDuringASend() {
        db.job("j1", "n1");
        HostDb observer = own(new HostDb(db.server, db.name));
        db.endpoint("w1", "o1", receiver.on("/", (request, exchange) -> {
            boolean committed = observer.count("ingest_job") == 0 && observer.count("ingest_gc.attempt") == 1;
            observer.sql("select from ingest_gc.delivery, organization for update nowait");
            exchange.sendResponseHeaders(committed ? 200 : 500, -1);
        }));

        sweep().ok();

        assertThat(deliveries()).containsExactly("delivered 1");
    }

    @Test
    void historyEndsButPendingAndParkedDeliveriesStay() {
        db.jobs("j", 2_100, "n1");
        db.endpoint("w1", "o1", receiver.url("/"));
        db.namespace("n2", "o2").job("k", "n2");
        db.endpoint("w2", "o2", receiver.url("/"));
        db.endpoint("w3", "o2", receiver.on("/gone", Receiver.status(410)));
        db.endpoint("w4", "o2", receiver.on("/down", Receiver.status(500)));
        environment.put("INGEST_GC_WEBHOOK_BACKOFF", "1h");
        sweep("--batch-size 400 --undo-window 0").ok();
        sweep().ok();
        assertThat(db.count("ingest_gc.delivery")).isEqualTo(2_103);
        db.sql("insert into ingest_gc.endpoint (id) values ('forgotten')");

        sweep("--history 1ms").ok();

        assertThat(deliveries()).containsExactly("parked 1 HTTP 410", "pending 1 HTTP 500");
        assertThat(db.sql("select job_id from ingest_gc.event")).containsExactly("k");
        assertThat(db.sql("select id from ingest_gc.endpoint")).containsExactly("w4");
        assertThat(db.count("ingest_gc.attempt")).isEqualTo(2);
        assertThat(db.count("ingest_gc.collected_job")).isZero();
        assertThat(db.count("ingest_gc.run"))
                .as("this run, which is the last success")
                .isOne();
    }
}
