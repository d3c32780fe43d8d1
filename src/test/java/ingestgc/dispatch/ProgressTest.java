package ingestgc.dispatch;

import static ingestgc.fixture.Receiver.status;
import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.Scenario.Running;
import ingestgc.fixture.Receiver;
import ingestgc.fixture.Receiver.Answer;
import ingestgc.fixture.ServerCost;
import ingestgc.fixture.TaskApiMock;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** An endpoint that has room and something due is sent it, without waiting for any other request. */
class ProgressTest extends Scenario {
    private final CountDownLatch released = new CountDownLatch(1);

    private Answer held(Answer then) {
        return (request, exchange) -> {
            released.await();
            then.give(request, exchange);
        };
    }

    private long delivered() {
        return db.count("ingest_gc.delivery where state = 'delivered'");
    }

    /** Queues webhooks with bodies of this size for a new endpoint of o1. */
    private void owe(String endpoint, int count, int bytes, Answer... script) {
        db.endpoint(endpoint, "o1", receiver.on("/" + endpoint, script));
        db.pendingDeliveries(endpoint, count, bytes);
    }

    private void handOver(Answer... script) {
        store("webhooks=agentset");
        environment.put("TRIGGER_SECRET_KEY", TaskApiMock.KEY);
        receiver.on(TaskApiMock.PATH, script);
    }

    @Test
    void theOtherAnswersAreStoredWhileTheFirstIsStillOut() {
        owe("w1", 100, 2, held(status(200)), status(200));
        Running deliver = start("deliver --json");

        until(() -> delivered() == 99);
        released.countDown();

        assertThat(deliver.result().ok().at("webhooks/delivered")).isEqualTo("100");
        assertThat(receiver.requests()).hasSize(100);
    }

    @Test
    void eachAnswerFreesRoomForExactlyOneMoreRequest() {
        Semaphore answers = new Semaphore(0);
        owe("w1", 20, 2, (request, exchange) -> {
            answers.acquire();
            exchange.sendResponseHeaders(200, -1);
        });
        start("deliver");

        for (int answered = 0; answered <= 12; answered++) {
            int expected = answered + 8;
            until(() -> receiver.requests().size() >= expected);
            assertThat(db.count("ingest_gc.delivery where attempts > 0")).isEqualTo(expected);
            answers.release();
        }
    }

    @Test
    void aDeliveryThatFallsDueWhileARequestIsOutDoesNotWaitForIt() {
        owe("w1", 1, 2, Receiver.HANG, status(200));
        start("deliver --webhook-timeout 1h");
        until(() -> receiver.requests().size() == 1);

        db.pendingDeliveries("w1", 3);

        until(() -> delivered() == 3);
    }

    @Test
    void aRateLimitedEndpointIsNotHeldUpByASlowAnswerEither() {
        owe("w1", 30, 2, Receiver.HANG, status(200));
        db.sql("insert into ingest_gc.endpoint (id, rate) values ('w1', 50)");

        start("deliver --webhook-timeout 1h");

        until(() -> delivered() == 29);
    }

    @Test
    void oneEndpointsHandOversAreBoundOnlyByTheRate() {
        handOver(held(new TaskApiMock()));
        owe("w1", 30, 2, status(500));
        Running deliver = start("deliver --json --handover-rate 50");

        until(() -> receiver.requests().size() == 30);
        released.countDown();

        assertThat(deliver.result().ok().at("webhooks/handedOver")).isEqualTo("30");
    }

    @Test
    void oneOutageOfTheTaskApiCountsOnceHoweverManyRequestsWereOut() {
        handOver(held(status(502)));
        owe("w1", 12, 2, status(500));
        Running deliver = start("deliver --json --handover-rate 50 --webhook-linger 3s");
        until(() -> receiver.requests().size() == 12);

        receiver.on(TaskApiMock.PATH, new TaskApiMock());
        released.countDown();

        assertThat(deliver.result().ok().at("webhooks/handedOver")).isEqualTo("12");
    }

    @Test
    void eightRefusalsAtOnceCountAsOne() {
        owe("w1", 20, 2, held(status(429)));
        Running deliver = start("deliver");
        until(() -> receiver.requests().size() == 8);

        released.countDown();

        deliver.result().ok();
        assertThat(db.sql("select failures, rate from ingest_gc.endpoint")).containsExactly("1 8");
        assertThat(receiver.requests()).hasSize(8);
    }

    @ParameterizedTest
    @CsvSource({"1ms, 2, 12", "0, 2, 3", "15s, 600, 3"})
    void aRunStaysForARateLimitThatEndsSoonUnlessItsLingerIsZero(String linger, String retryAfter, int delivered) {
        owe("w1", 12, 2, status(200), status(200), status(200), status(429, "Retry-After", retryAfter), status(200));
        db.sql("insert into ingest_gc.endpoint (id, rate) values ('w1', 8)");

        cli("deliver --webhook-linger " + linger).ok();

        assertThat(delivered()).isEqualTo(delivered);
    }

    @Test
    void aRunDoesNotStayForAnEndpointThatHasLongRefusedEverything() {
        owe("w1", 3, 2, status(429));
        db.sql("insert into ingest_gc.endpoint (id, rate, failures, failing_since) values ('w1', 8, 1,"
                + " now() - interval '3 minutes')");

        cli("deliver --webhook-linger 15s").ok();

        assertThat(receiver.requests()).hasSize(1);
    }

    /** The last of them is refused too, so that the good one is not even the newest. */
    @ParameterizedTest
    @ValueSource(ints = {0, 1})
    void probesReachAGoodEventBehindRefusedOnes(int refusedAfterIt) {
        owe(
                "w1",
                100,
                2,
                (request, exchange) ->
                        exchange.sendResponseHeaders(request.body().length() == 9 ? 200 : 404, -1));
        db.pendingDeliveries("w1", 1, 9);
        db.pendingDeliveries("w1", refusedAfterIt);
        cli("deliver").ok();

        for (int probe = 0; probe <= 2 * refusedAfterIt; probe++) {
            db.sql("update ingest_gc.endpoint set wait_until = now(); update ingest_gc.delivery"
                    + " set due_at = now() where attempts > 0 and id <= 100");
            cli("deliver").ok();
        }

        assertThat(delivered()).isOne();
    }

    @Test
    void onlyOneProcessProbesAtATime() {
        owe("w1", 20, 2, Receiver.HANG);
        db.sql("insert into ingest_gc.endpoint (id, failures) values ('w1', 16)");
        start("deliver");
        until(() -> receiver.requests().size() == 1);

        cli("deliver").ok();

        assertThat(db.count("ingest_gc.attempt")).isOne();
    }

    @ParameterizedTest
    @ValueSource(ints = {600_000, 5_000_000})
    void oneEndpointsLargeBodiesLeaveMemoryForAnothers(int bytes) {
        owe("large", 9, bytes, Receiver.HANG);
        start("deliver --webhook-timeout 1h");
        until(() -> !receiver.requests().isEmpty());

        owe("other", 5, 20_000, status(200));

        until(() -> delivered() == 5);
        assertThat(db.count("ingest_gc.delivery where claim is not null")).isEqualTo(Math.max(1, (3 << 20) / bytes));
    }

    @Test
    void anEndpointThatFoundMemoryFullGoesFirstWhenSomeIsFreed() {
        Semaphore answers = new Semaphore(0);
        for (String endpoint : List.of("a", "b")) {
            owe(endpoint, 3, 4_000_000, (request, exchange) -> {
                answers.acquire();
                exchange.sendResponseHeaders(200, -1);
            });
        }
        owe("c", 1, 4_000_000, status(200));
        start("deliver");
        until(() -> receiver.requests().size() == 2);
        assertThat(db.count("ingest_gc.delivery where claim is not null")).isEqualTo(2);

        answers.release();

        until(() -> receiver.requests().size() >= 3);
        assertThat(receiver.requests().get(2).path()).isEqualTo("/c");
    }

    @Test
    void aNewEndpointGetsItsTurnAmongMoreThanAPageThatHaveABacklog() {
        owe("w", 0, 2, status(200));
        db.sql("""
                insert into "Webhook" (id, "organizationId", name, url, secret, triggers, "updatedAt")
                select id || n, "organizationId", name, url, secret, triggers, now()
                from "Webhook", generate_series(1, 1600) n;
                insert into ingest_gc.event (id, job_id, body) values ('e', 'j', '{}');
                insert into ingest_gc.delivery (event_id, endpoint_id, ready) select 'e', id, true
                from "Webhook", generate_series(1, 20)""");
        start("deliver");
        until(() -> !receiver.requests().isEmpty());

        owe("new", 1, 2, status(200));

        until(() -> !receiver.requests("/new").isEmpty());
        assertThat(delivered()).as("of 32,020").isLessThan(16_000);
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aSiblingsDeliveriesAreReadAboutOnce(boolean siblingFirst) {
        db.namespace("n2", "o1").jobs("j", 12, "n2");
        db.endpoint("w1", "o1", receiver.on("/", status(500)));
        sweep().ok();
        db.pendingDeliveries("w1", 5_000);
        db.sql(
                "update ingest_gc.delivery set due_at = now() - ?::interval where attempts > 0",
                siblingFirst ? "0" : "1 hour");
        receiver.on("/", status(500), status(500), status(200));

        double buffers = ServerCost.buffers(
                db,
                "^event$",
                () -> cli("deliver --namespace n2 --webhook-backoff 100ms --webhook-linger 5s")
                        .ok());

        assertThat(delivered()).isEqualTo(12);
        assertThat(buffers).as("one look at a sibling's event takes three").isBetween(15_000.0, 22_000.0);
    }

    @Test
    void aHandOverThatWasOutWhenAnotherFailedDoesNotHideTheFailure() {
        String inAnHour = Long.toString(System.currentTimeMillis() + 3_600_000);
        handOver(held(new TaskApiMock()), status(429, "x-ratelimit-reset", inAnHour));
        owe("w1", 2, 2, status(500));
        Running deliver = start("deliver --json");
        until(() -> log().contains("its rate limit is reached"));

        released.countDown();

        assertThat(deliver.result().exit()).isOne();
        assertThat(deliver.result().at("webhooks/handedOver", "webhooks/pending"))
                .isEqualTo("1 1");
    }
}
