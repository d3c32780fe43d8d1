package ingestgc.dispatch;

import static ingestgc.fixture.Receiver.status;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.fixture.HostDb;
import ingestgc.fixture.Programs;
import ingestgc.fixture.Receiver;
import ingestgc.fixture.Result;
import ingestgc.fixture.TaskApiMock;
import java.io.IOException;
import java.net.HttpURLConnection;
import java.net.URI;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** {@code webhooks: agentset}, against a mock of the task API. */
class HandoverTest extends Scenario {
    private final TaskApiMock api = new TaskApiMock();

    @BeforeEach
    void handOver() {
        receiver.on(TaskApiMock.PATH, api);
        store("webhooks=agentset");
        environment.put("TRIGGER_SECRET_KEY", TaskApiMock.KEY);
        db.job("j1", "n1");
        db.endpoint("w1", "o1", receiver.url("/customer"));
    }

    @Test
    void eachEndpointOfAnEventGetsARunOfItsOwnWithTheHostsRequest() {
        db.endpoint("w2", "o1", receiver.url("/customer"));

        Result result = sweep().ok();

        assertThat(result.at("webhooks"))
                .isEqualTo("{\"queued\":2,\"delivered\":0,\"handedOver\":2,\"pending\":0,\"parked\":0}");
        String event = db.sql("select id from ingest_gc.event").get(0);
        String expected = """
                {"payload":{"webhookId":"W","eventId":"E","event":"ingest_job.deleted",\
                "url":"%s","secret":"whsec_golden",\
                "payload":%s},"options":{"idempotencyKey":"E:W:0","tags":["webhook_W","event_E"]}}""";
        assertThat(receiver.requests())
                .map(Receiver.Request::body)
                .containsExactlyInAnyOrderElementsOf(Stream.of("w1", "w2")
                        .map(endpoint -> expected.replace("W", endpoint)
                                .replace("E", event)
                                .formatted(
                                        receiver.url("/customer"),
                                        db.sql("select body from ingest_gc.event")
                                                .get(0)))
                        .toList());
        assertThat(db.sql("select state, task_run from ingest_gc.delivery order by 2"))
                .containsExactly("handed-over run_1", "handed-over run_2");
        assertThat(cli("explain j1").out()).contains("handed-over", "run_1").doesNotContain("delivered");
        assertThat(cli("status --json").at("lastRun/webhooks/handedOver")).isEqualTo("2");
    }

    @Test
    void aLostAnswerOrACrashStartsNoSecondRunButAReplayDoes() {
        receiver.on(TaskApiMock.PATH, (request, exchange) -> {
            api.start(request);
            throw new IOException("lost on purpose");
        });
        assertThat(sweep().exit()).isOne();
        db.sql("update ingest_gc.delivery set attempts = 1, claim = gen_random_uuid(), ready = false");
        receiver.on(TaskApiMock.PATH, api);

        cli("deliver --webhook-max-attempts 1").ok();
        assertThat(deliveries()).containsExactly("handed-over 2");
        assertThat(api.runs()).isOne();

        assertThat(cli("replay --json --endpoint w1 --since 1h").at("replayed")).isEqualTo("1");
        assertThat(cli("deliver --json").at("webhooks/handedOver")).isEqualTo("1");
        assertThat(db.sql("select task_run from ingest_gc.delivery")).containsExactly("run_2");
    }

    @Test
    void whatTheApiCallsMalformedOrTooLargeIsParkedAndARetryHasANewKey() {
        db.job("j2", "n1");
        db.sql("update ingest_job set error = repeat('x', 4000000) where id = 'j2'");
        receiver.on(TaskApiMock.PATH, status(400), api);

        sweep().ok();
        assertThat(deliveries())
                .containsExactlyInAnyOrder(
                        "parked 1 Agentset's task API returned HTTP 400",
                        "parked 1 the body is larger than the 3 MB that Agentset's task API takes");

        cli("retry --all").ok();
        assertThat(cli("deliver --json").at("webhooks/handedOver")).isEqualTo("1");
        assertThat(receiver.requests())
                .hasSize(2)
                .last()
                .matches(request -> request.body().contains(":w1:1\""));
    }

    @ParameterizedTest
    @ValueSource(ints = {200, 307, 401, 403, 404, 422, 429, 500, 503})
    void aFailureOfTheApiIsOursAndCostsTheDeliveriesNothing(int answer, @TempDir Path folder) {
        db.jobs("k", 30, "n1");
        receiver.on(TaskApiMock.PATH, status(answer, "Location", "/elsewhere"));

        Result result = sweep("--webhook-max-attempts 1 --metrics-file " + folder.resolve("metrics"));

        assertThat(result.outcome()).isEqualTo("exit 1, error: 31 deleted, 0 skipped, 0 failed");
        assertThat(result.at("error")).contains("Agentset's task API returned");
        assertThat(db.sql("select state, attempts - uncounted_attempts from ingest_gc.delivery"))
                .hasSize(31)
                .containsOnly("pending 0");
        assertThat(db.count("ingest_gc.endpoint")).isZero();
        assertThat(db.count("ingest_gc.attempt"))
                .as("the requests that may have started a task")
                .isEqualTo(answer / 100 == 4 ? 0 : receiver.requests().size());
        assertThat(receiver.requests())
                .hasSizeLessThan(8)
                .allMatch(request -> request.path().equals(TaskApiMock.PATH));
        assertThat(read(folder.resolve("metrics").toString()))
                .contains("ingest_gc_handover_failing 1", "ingest_gc_last_run_failed 1");
    }

    @Test
    void theRateLimitsResetIsWaitedForAndTheRunThenSucceeds() {
        AtomicLong reset = new AtomicLong();
        receiver.on(
                TaskApiMock.PATH,
                (request, exchange) -> {
                    reset.set(System.currentTimeMillis() + 1_800);
                    status(429, "x-ratelimit-reset", reset.toString()).give(request, exchange);
                },
                (request, exchange) ->
                        (System.currentTimeMillis() >= reset.get() ? api : status(400)).give(request, exchange));

        assertThat(sweep("--webhook-linger 10s").ok().at("webhooks/handedOver")).isEqualTo("1");
    }

    @Test
    void oneDeliveryThatTheApiAlwaysFailsStopsNoOther() {
        db.jobs("k", 5, "n1");
        receiver.on(
                TaskApiMock.PATH,
                (request, exchange) -> (request.body().contains("job_j1") ? status(500) : api).give(request, exchange));

        assertThat(sweep("--webhook-linger 1500ms").at("webhooks/handedOver", "webhooks/pending"))
                .isEqualTo("5 1");
    }

    @Test
    void theRateHoldsOverAllEndpoints() {
        db.jobs("k", 9, "n1");
        db.endpoint("w2", "o1", receiver.url("/customer"));
        long start = System.nanoTime();

        assertThat(sweep("--handover-rate 10").ok().at("webhooks/handedOver")).isEqualTo("20");

        assertThat(Duration.ofNanos(receiver.requests().get(19).nanoTime() - start))
                .isGreaterThan(Duration.ofMillis(1_900));
    }

    @ParameterizedTest
    @CsvSource({
        "TRIGGER_SECRET_KEY, ''",
        "TRIGGER_SECRET_KEY, top secret",
        "TRIGGER_API_URL, ftp://top:secret@127.0.0.1"
    })
    void aMissingOrMalformedVariableExitsBeforeAnythingIsDeleted(String variable, String value) {
        environment.put(variable, value);

        for (String command : List.of("sweep", "serve --listen 127.0.0.1:0", "deliver", "doctor")) {
            Result result = cli(command);
            assertThat(result.exit()).as(command).isEqualTo(2);
            assertThat(result.out() + result.err()).contains(variable).doesNotContain("secret");
        }
        assertThat(sweep("--dry-run").ok().at("webhooks/queued")).isEqualTo("1");
        assertSurvivors("j1");
    }

    @Test
    void noSecretIsStoredOrLoggedEvenIfTheApiRepeatsIt() {
        receiver.on(
                TaskApiMock.PATH,
                (request, exchange) -> {
                    byte[] echo = ("{\"id\":\"" + TaskApiMock.KEY + HostDb.SECRET + "\"}").getBytes(UTF_8);
                    exchange.sendResponseHeaders(200, echo.length);
                    exchange.getResponseBody().write(echo);
                },
                api);

        String shown =
                sweep().out() + cli("deliver").ok().out() + cli("status --json").out();

        assertThat(shown + log() + ourRows()).contains("run_1").doesNotContain(TaskApiMock.KEY, HostDb.SECRET);
    }

    @Test
    void aPauseARestoreAndTheCopyGuardApplyUpToTheHandover() {
        db.job("j2", "n1");
        receiver.on(TaskApiMock.PATH, status(503));
        sweep();
        receiver.on(TaskApiMock.PATH, api);

        List.of("pause", "deliver", "restore j1", "resume")
                .forEach(command -> cli(command).ok());
        db.sql("update ingest_gc.home set database = 1");
        assertThat(cli("deliver").exit()).isEqualTo(3);
        assertThat(api.runs()).isZero();

        List.of("migrate --adopt", "deliver").forEach(command -> cli(command).ok());
        assertThat(db.sql("select concat_ws(' ', state, attempts - uncounted_attempts, reason)"
                        + " from ingest_gc.delivery"))
                .containsExactlyInAnyOrder("cancelled 0 the job was restored", "handed-over 1");
    }

    @Test
    void serveIsHealthyAgainOnceTheDeliveryThatFailedIsCancelled() {
        receiver.on(TaskApiMock.PATH, status(500));
        sweep();
        int port = Programs.freePort();
        Callable<Integer> health = () -> ((HttpURLConnection) URI.create("http://127.0.0.1:" + port + "/healthz")
                        .toURL()
                        .openConnection())
                .getResponseCode();
        start("serve --schedule @yearly --listen 127.0.0.1:" + port);
        until(() -> log().contains("listening on") && health.call() == 503);

        cli("erase j1").ok();

        until(() -> health.call() == 200);
        assertThat(db.sql("select state, attempts - uncounted_attempts, reason from ingest_gc.delivery"))
                .containsExactly("cancelled 0 it was erased");
    }

    @Test
    void aFailureOfTheApiFailsTheRunWhenTheDeliveryWasABreakersProbe() {
        receiver.on(TaskApiMock.PATH, status(500));
        assertThat(sweep().exit()).isOne();
        db.sql("insert into ingest_gc.endpoint (id, failures, wait_until) values ('w1', 16, now())");

        assertThat(cli("deliver --webhook-linger 1500ms").exit()).isOne();

        receiver.on(TaskApiMock.PATH, api);
        assertThat(cli("deliver --json").ok().at("webhooks/handedOver")).isEqualTo("1");
    }

    @Test
    void aDevelopmentKeyIsRefusedBecauseItsRunsExpire() {
        environment.put("TRIGGER_SECRET_KEY", "tr_dev_private");

        Result result = cli("sweep --webhooks agentset");
        assertThat(result.exit()).isEqualTo(2);
        assertThat(result.err()).contains("development key", "ten minutes").doesNotContain("private");
    }

    @Test
    void aHandOverWhoseAnswerWasLostMayHaveToldTheCustomer() {
        receiver.on(TaskApiMock.PATH, Receiver.DROP);
        assertThat(sweep().exit()).isOne();

        assertThat(cli("history --json").at("jobs/0/told")).isEqualTo("true");
        assertThat(db.sql("select state, attempts - uncounted_attempts from ingest_gc.delivery"))
                .containsExactly("pending 0");
    }

    /** The response with status 200 has no run id. */
    @ParameterizedTest
    @CsvSource({"500, true", "502, true", "504, true", "200, true", "400, false", "401, false", "429, false"})
    void onlyA4xxShowsThatTheCustomerOfARestoredJobWasNotTold(int answer, String told) {
        receiver.on(TaskApiMock.PATH, status(answer));
        sweep();
        cli("restore j1").ok();

        assertThat(receiver.requests()).isNotEmpty();
        assertThat(cli("history --json").at("jobs/0/told")).isEqualTo(told);
    }
}
