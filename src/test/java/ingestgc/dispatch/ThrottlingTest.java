package ingestgc.dispatch;

import static ingestgc.fixture.Receiver.status;
import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.fixture.RateLimit;
import ingestgc.fixture.Result;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Endpoints that ask us to slow down. */
class ThrottlingTest extends Scenario {
    @Test
    void aRateLimitedEndpointGetsEverythingInOneRunWithoutUsingAnAttempt() {
        db.jobs("j", 45, "n1");
        db.endpoint("w1", "o1", receiver.on("/", new RateLimit(10, Duration.ofSeconds(1))));

        Result result = sweep("--webhook-max-attempts 1 --webhook-linger 5s").ok();

        assertThat(result.at("webhooks/delivered", "webhooks/parked")).isEqualTo("45 0");
        assertThat(receiver.requests().size() - 45).as("refusals").isBetween(1, 44);
    }

    @ParameterizedTest
    @ValueSource(ints = {429, 503})
    void theWaitAppliesToTheWholeEndpointInEveryProcess(int answer) {
        db.jobs("j", 300, "n1");
        db.endpoint("w1", "o1", receiver.on("/", status(answer, "Retry-After", "60")));
        db.endpoint("w2", "o1", receiver.url("/other"));

        assertThat(sweep().ok().at("webhooks/delivered")).isEqualTo("300");
        cli("deliver").ok();

        assertThat(receiver.requests("/")).hasSizeLessThanOrEqualTo(8);
        assertThat(db.sql("select rate, round(extract(epoch from wait_until - now()) / 30) from ingest_gc.endpoint"))
                .containsExactly("8 2");
    }

    @Test
    void afterTheWaitItsRequestsAreSpacedEvenFromTwoProcesses() {
        db.jobs("j", 20, "n1");
        db.endpoint("w1", "o1", receiver.on("/", status(429, "Retry-After", "60")));
        sweep().ok();
        db.sql("update \"Webhook\" set url = ?", receiver.url("/spaced"));
        skipAhead();
        long start = System.nanoTime();
        List.of(start("deliver"), start("deliver")).forEach(run -> run.result().ok());

        assertThat(receiver.requests("/spaced")).hasSize(20);
        assertThat(Duration.ofNanos(receiver.requests("/spaced").get(19).nanoTime() - start))
                .isGreaterThan(Duration.ofSeconds(2));
        assertThat(db.sql("select rate::numeric(3, 1), wait_until from ingest_gc.endpoint"))
                .containsExactly("9.6 null");
    }

    @Test
    void anEndpointThatAcceptsNothingUsesUpAttemptsInTheEnd() {
        db.job("j1", "n1");
        db.endpoint("w1", "o1", receiver.on("/", status(429)));
        sweep().ok();
        db.sql("update ingest_gc.endpoint set failures = 15, failing_since = now() - interval '10 minutes'");

        for (int run = 0; run < 3; run++) {
            skipAhead();
            cli("deliver --webhook-max-attempts 2 --webhook-backoff 1h").ok();
        }

        assertThat(deliveries()).containsExactly("parked 4 HTTP 429");
    }

    @Test
    void failuresThatOpenTheBreakerDoNotShortenTheWait() {
        db.job("j1", "n1");
        db.endpoint("w1", "o1", receiver.on("/", (request, exchange) -> {
            db.sql("insert into ingest_gc.endpoint (id, failures, rate, wait_until) values ('w1', 15, 4,"
                    + " now() + interval '1 hour')");
            exchange.sendResponseHeaders(500, -1);
        }));

        sweep().ok();

        assertThat(db.sql("select failures, wait_until > now() + interval '50 minutes' from ingest_gc.endpoint"))
                .containsExactly("16 t");
    }

    @Test
    void anEndpointBehindAMaintenancePageKeepsItsWebhookForTheWholeRetrySchedule() {
        db.job("j1", "n1");
        db.endpoint("w1", "o1", receiver.on("/", status(503, "Retry-After", "60")));
        sweep().ok();
        // Skips the refusals that use no attempt, up to the one that opens the circuit breaker.
        db.sql("update ingest_gc.endpoint set failures = 15, failing_since = now() - interval '10 minutes'");

        Duration elapsed = Duration.ZERO;
        while (db.count("ingest_gc.delivery where state = 'pending'") > 0) {
            long wait = Long.parseLong(db.sql("""
                    select ceil(extract(epoch from greatest(due_at, wait_until) - now()))::bigint
                    from ingest_gc.delivery, ingest_gc.endpoint""").get(0));
            moveClock(wait + " seconds");
            elapsed = elapsed.plusSeconds(wait);
            cli("deliver").ok();
        }

        assertThat(deliveries()).singleElement().asString().startsWith("parked");
        assertThat(elapsed).isBetween(Duration.ofHours(126), Duration.ofDays(7));
    }
}
