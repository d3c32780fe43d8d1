package ingestgc.dispatch;

import static ingestgc.fixture.Receiver.status;
import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.Scenario.Running;
import ingestgc.fixture.Proxy;
import ingestgc.fixture.Proxy.Hold;
import ingestgc.fixture.Proxy.Loss;
import ingestgc.fixture.Receiver;
import ingestgc.fixture.Receiver.Answer;
import ingestgc.fixture.Receiver.Request;
import ingestgc.fixture.Result;
import ingestgc.fixture.Statement;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The life of one delivery. */
class DeliveryTest extends Scenario {
    private void oneJobFor(Answer... script) {
        db.job("j1", "n1");
        db.endpoint("w1", "o1", receiver.on("/", script));
    }

    private List<String> attempts() {
        return db.sql("select concat_ws(' ', number, outcome, status) from ingest_gc.attempt order by number");
    }

    private long secondsUntilDue() {
        return db.number("select ceil(extract(epoch from due_at - max(started_at))) from ingest_gc.delivery,"
                + " ingest_gc.attempt group by due_at");
    }

    private static Answer once(CountDownLatch released, int status) {
        return (request, exchange) -> {
            released.await();
            exchange.sendResponseHeaders(status, -1);
        };
    }

    @Test
    void aRunStaysForARetryThatIsDueSoonAndSendsTheSameBytes() {
        oneJobFor(status(500), (request, exchange) -> {
            Thread.sleep(50);
            exchange.sendResponseHeaders(200, -1);
        });

        assertThat(sweep("--webhook-backoff 300ms --webhook-linger 5s").ok().at("webhooks/delivered"))
                .isEqualTo("1");

        List<Request> requests = receiver.requests();
        assertThat(requests).map(Request::attempt).containsExactly(1, 2);
        assertThat(requests.get(1).body()).isEqualTo(requests.get(0).body());
        assertThat(Duration.ofNanos(requests.get(1).nanoTime() - requests.get(0).nanoTime()))
                .isGreaterThan(Duration.ofMillis(300));
        assertThat(attempts()).containsExactly("1 failed 500", "2 delivered 200");
        assertThat(db.number("select millis from ingest_gc.attempt where number = 2"))
                .isGreaterThanOrEqualTo(50);
    }

    @Test
    void retriesFollowTheHostsScheduleAndTheTenthFailureParks() {
        oneJobFor(status(500));
        assertThat(sweep().ok().at("webhooks/pending")).isEqualTo("1");
        cli("deliver").ok();
        assertThat(receiver.requests()).as("nothing is sent early").hasSize(1);

        for (long wait : List.of(12L, 144L, 1_728L, 20_736L, 86_400L, 86_400L, 86_400L, 86_400L, 86_400L)) {
            assertThat(secondsUntilDue()).isBetween(wait, Math.min(86_400, wait * 12 / 10) + 5);
            skipAhead();
            cli("deliver").ok();
        }

        assertThat(deliveries()).containsExactly("parked 10 HTTP 500");
        assertThat(receiver.requests()).hasSize(10);
    }

    @ParameterizedTest
    @CsvSource({"429, 600, 600", "503, 5, 5", "500, 1, 12", "500, 600, 600", "503, 999999999999, 86400"})
    void retryAfterIsHonouredWithinTheCap(int status, String header, long seconds) {
        oneJobFor(status(status, "Retry-After", header));

        sweep().ok();

        assertThat(secondsUntilDue()).isBetween(seconds, seconds + 8);
        assertThat(receiver.requests()).hasSize(1);
    }

    @Test
    void parkMendRetryDeliveredWithAttemptNumbersStillRising() {
        oneJobFor(status(500));
        environment.put("INGEST_GC_WEBHOOK_MAX_ATTEMPTS", "2");
        environment.put("INGEST_GC_WEBHOOK_BACKOFF", "10ms");
        environment.put("INGEST_GC_WEBHOOK_LINGER", "5s");
        sweep().ok();
        Result status = cli("status --json");
        assertThat(status.at("webhooks", "parked/0/attempts", "parked/0/reason"))
                .isEqualTo("{\"pending\":0,\"parked\":1} 2 HTTP 500");

        db.sql("update \"Webhook\" set url = ?, secret = 'rotated'", receiver.on("/mended", status(500), status(200)));
        assertThat(cli("retry --json " + status.at("parked/0/id")).at("retried"))
                .isEqualTo("1");
        assertThat(cli("deliver --json").at("webhooks/delivered", "webhooks/parked"))
                .isEqualTo("1 0");

        assertThat(receiver.requests()).map(Request::attempt).containsExactly(1, 2, 3, 4);
        assertThat(receiver.requests("/mended")).hasSize(2).allMatch(request -> request.isSignedWith("rotated"));
        assertThat(receiver.requests().stream().map(Request::body).distinct()).hasSize(1);
    }

    @Test
    void whatCannotHealIsParkedAtOnceAndCanBeForgotten() {
        oneJobFor(status(410));
        db.endpoint("w2", "o1", "gopher://example");
        db.endpoint("w3", "o1", receiver.url("/").replace("127.0.0.1", "127.0.0.2"));

        assertThat(sweep().ok().at("webhooks/parked")).isEqualTo("3");

        assertThat(deliveries())
                .map(text -> text.substring(0, 17))
                .containsExactly("parked 1 HTTP 410", "parked 1 invalid ", "parked 1 forbidde");
        String first = db.sql("select id from ingest_gc.delivery where endpoint_id = 'w1'")
                .get(0);
        assertThat(cli("forget " + first + " 999").err()).contains("nothing is parked for 999");
        assertThat(cli("forget --json " + first).at("forgotten")).isEqualTo("1");
        assertThat(cli("forget --json --endpoint w2").at("forgotten")).isEqualTo("1");
        assertThat(cli("status --json").at("webhooks/parked", "parked/0/endpoint"))
                .isEqualTo("1 w3");
        assertThat(cli("retry --json --all").at("retried")).isEqualTo("1");
        assertThat(cli("forget --json --all").at("forgotten"))
                .as("a pending delivery is not dropped")
                .isEqualTo("0");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            update "Webhook" set "disabledAt" = now() | parked 1 the endpoint is disabled
            update organization set "webhookEnabled" = false | parked 1 the organization has webhooks disabled
            delete from "Webhook" | cancelled 1 the endpoint was deleted
            """)
    void anEndpointThatClosedMeanwhileGetsNothingMore(String change, String delivery) {
        oneJobFor(status(500));
        sweep().ok();
        db.sql(change);

        cli("deliver").ok();

        assertThat(deliveries()).containsExactly(delivery);
        db.sql("delete from \"Webhook\"");
        cli("deliver").ok();
        assertThat(deliveries()).containsExactly("cancelled 1 the endpoint was deleted");
        assertThat(receiver.requests()).hasSize(1);
    }

    @Test
    void anEndpointThatIsDisabledJustBeforeTheClaimGetsNothing() {
        oneJobFor(status(200));
        Hold claim = proxy().hold(Statement.CLAIM);
        Running sweep = start("sweep");
        claim.await();

        db.sql("update \"Webhook\" set \"disabledAt\" = now()");
        claim.release();

        sweep.result().ok();
        assertThat(receiver.requests()).isEmpty();
        assertThat(deliveries()).containsExactly("parked 0 the endpoint is disabled");
    }

    /** The first dispatcher is stalled in its send until the second has taken over its lapsed claim and finished. */
    @ParameterizedTest
    @CsvSource({
        "500, 200, delivered 2, 1 failed 500, 2 delivered 200",
        "200, 500, delivered 2, 1 delivered 200, 2 failed 500",
        "200, 410, delivered 2, 1 delivered 200, 2 rejected 410",
        "410, 503, pending 2 HTTP 503, 1 rejected 410, 2 failed 503"
    })
    void aStaleFailureChangesNothingAndALateSuccessStillCounts(
            int stalled, int second, String delivery, String first, String next) {
        CountDownLatch released = new CountDownLatch(1);
        oneJobFor(once(released, stalled), status(second));

        Running sweep = start("sweep --webhook-timeout 60s");
        until(() -> receiver.requests().size() == 1);
        assertThat(secondsUntilDue()).as("the claim outlasts its send").isGreaterThan(60);

        skipAhead();
        cli("deliver").ok();
        released.countDown();

        sweep.result().ok();
        assertThat(receiver.requests()).map(Request::attempt).containsExactly(1, 2);
        assertThat(deliveries()).containsExactly(delivery);
        assertThat(attempts()).containsExactly(first, next);
    }

    @Test
    void aStaleFailureLeavesANewerClaimStanding() {
        CountDownLatch first = new CountDownLatch(1);
        CountDownLatch second = new CountDownLatch(1);
        oneJobFor(once(first, 410), once(second, 200));
        Running sweep = start("sweep");
        until(() -> receiver.requests().size() == 1);
        skipAhead();
        Running other = start("deliver");
        until(() -> receiver.requests().size() == 2);

        first.countDown();
        until(() -> attempts().contains("1 rejected 410"));

        assertThat(deliveries()).containsExactly("pending 2");
        second.countDown();
        List.of(sweep, other).forEach(run -> run.result().ok());
    }

    @Test
    void aFailureThatComesAfterItsDeliveryWasCancelledDoesNotReviveIt() {
        CountDownLatch answer = new CountDownLatch(1);
        oneJobFor(once(answer, 500));
        Running sweep = start("sweep");
        until(() -> receiver.requests().size() == 1);
        db.sql("delete from \"Webhook\"");
        cli("deliver").ok();

        answer.countDown();

        sweep.result().ok();
        assertThat(deliveries()).containsExactly("cancelled 1 the endpoint was deleted");
        assertThat(receiver.requests()).hasSize(1);
    }

    @Test
    void aClaimThatWasLostAndTakenByAnotherIsNotSentUnderTheSameNumber() {
        oneJobFor(status(500));
        Proxy proxy = proxy();
        proxy.loseCommit(Statement.CLAIM, Loss.BEFORE, 1);
        Hold again = proxy.hold(Statement.CLAIM, () -> proxy.lostCommits() == 1);
        Running sweep = start("sweep");
        again.await();

        environment.put("DATABASE_URL", db.url());
        cli("deliver").ok();
        again.release();

        sweep.result().ok();
        assertThat(receiver.requests()).map(Request::attempt).containsExactly(1);
    }

    @Test
    void aCrashedSendersAttemptCountsAndParksItIfItWasTheLast() {
        oneJobFor(status(500));
        sweep().ok();
        db.sql("update ingest_gc.delivery set attempts = 2, claim = gen_random_uuid(), due_at = now()");

        cli("deliver --webhook-max-attempts 2").ok();

        assertThat(deliveries()).containsExactly("parked 2 the last attempt never reported back");
        assertThat(receiver.requests()).hasSize(1);
    }

    @Test
    void maxDurationCutsOffAHungSendWhichStaysPending() {
        oneJobFor(Receiver.HANG);

        Running sweep = start("sweep --json --webhook-timeout 1h");
        until(() -> receiver.requests().size() == 1);

        assertThat(sweep.after(Duration.ofSeconds(1_798)).ok().at("webhooks/pending"))
                .isEqualTo("1");

        assertThat(attempts()).containsExactly("1 unknown");
        assertThat(db.count("ingest_gc.endpoint"))
                .as("that is not the endpoint's failure")
                .isZero();
    }
}
