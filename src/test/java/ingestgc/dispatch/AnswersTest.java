package ingestgc.dispatch;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.fixture.Receiver;
import ingestgc.fixture.Result;
import ingestgc.schedule.Service;
import ingestgc.sender.Signature;
import java.security.Provider;
import java.security.Security;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** What an operator sees of webhooks, and does about them. */
class AnswersTest extends Scenario {
    @Test
    void replaySendsOneEndpointsWebhooksAgainWithTheSameBytes() {
        db.jobs("j", 3, "n1");
        List.of("w1", "w2").forEach(id -> db.endpoint(id, "o1", receiver.url("/" + id)));
        sweep().ok();
        db.sql("update ingest_gc.delivery set finished_at = now() - interval '4 days'"
                + " where event_id = (select id from ingest_gc.event where job_id = 'j00001')");

        assertThat(cli("replay --endpoint typo --since 3d").exit()).isEqualTo(2);
        assertThat(cli("replay --json --endpoint w1 --since 3d").at("replayed")).isEqualTo("2");
        cli("deliver").ok();

        assertThat(receiver.requests("/w1"))
                .map(request -> request.job() + " " + request.attempt())
                .containsExactlyInAnyOrder("j00001 1", "j00002 1", "j00003 1", "j00002 2", "j00003 2");
        assertThat(receiver.requests().stream().map(Receiver.Request::body).distinct())
                .hasSize(3);
        assertThat(receiver.requests("/w2")).hasSize(3);
    }

    @Test
    void sixtyParkedDeliveriesAreOneLogLineAndStatusSaysWhoseTheyAre() {
        db.jobs("j", 60, "n1");
        db.endpoint("w1", "o1", receiver.on("/", Receiver.status(410)));

        assertThat(sweep().err())
                .contains("parked 60 deliveries to endpoint w1: HTTP 410")
                .containsOnlyOnce("410\n");
        assertThat(cli("status").out()).containsPattern("w1 +o1 \\(An organization\\) +0 +60");
    }

    @Test
    void retrySaysWhenItEndedAnEndpointsWait() {
        db.jobs("j", 20, "n1");
        db.endpoint("w1", "o1", receiver.on("/", Receiver.status(500)));
        sweep().ok();

        assertThat(cli("retry --endpoint w1").out()).contains("Endpoints that no longer wait: 1");
    }

    @Test
    void aBodyPastTheLimitIsParkedUnreadAndLargeOnesBelowItAreSent() {
        db.jobs("j", 6, "n1");
        db.sql("update ingest_job set error = repeat('x', case id when 'j00001' then 6000000 else 4200000 end)");
        db.endpoint("w1", "o1", receiver.url("/"));

        assertThat(sweep().ok().at("webhooks/delivered", "webhooks/parked")).isEqualTo("5 1");
        assertThat(deliveries()).contains("parked 0 the body is larger than 5 MB");
    }

    @Test
    void largeBodiesThatHangTakeOnlyTheirShareAndSmallOnesPass() {
        db.jobs("j", 8, "n1");
        db.sql("update ingest_job set error = repeat('x', 3000000)");
        db.endpoint("w1", "o1", receiver.on("/large", Receiver.HANG));
        db.namespace("n2", "o2").jobs("k", 30, "n2");
        db.endpoint("w2", "o2", receiver.url("/small"));

        start("sweep");
        until(() -> db.count("pg_tables where tablename = 'delivery'") == 1
                && db.count("ingest_gc.delivery where state = 'delivered'") == 30);

        assertThat(db.count("ingest_gc.delivery where claim is not null")).isOne();
    }

    @Test
    void moreEndpointsThanAPageAreAllServed() {
        db.job("j1", "n1");
        db.endpoint("w", "o1", receiver.url("/"));
        db.sql("""
                insert into "Webhook" (id, "organizationId", name, url, secret, triggers, "updatedAt")
                select id || n, "organizationId", name, url, secret, triggers, now()
                from "Webhook", generate_series(1, 2300) n""");

        assertThat(sweep().at("webhooks/delivered", "webhooks/pending")).isEqualTo("2301 0");
    }

    @Test
    void anErrorInASendingThreadEndsTheRunWithItsReport() {
        db.job("j1", "n1");
        db.endpoint("w1", "o1", receiver.url("/"));
        Provider broken = new Provider("broken", "1", "") {
            @Override
            public Service getService(String type, String algorithm) {
                if (Stream.of(new Throwable().getStackTrace())
                        .anyMatch(frame -> frame.getClassName().equals(Signature.class.getName()))) {
                    throw new OutOfMemoryError("on purpose");
                }
                return null;
            }
        };
        Security.insertProviderAt(broken, 1);
        own(() -> Security.removeProvider("broken"));

        Result result = sweep();

        assertThat(result.outcome()).isEqualTo("exit 1, error: 1 deleted, 0 skipped, 0 failed");
        assertThat(result.at("error")).contains("OutOfMemoryError");
    }

    @Test
    void retryAlsoTakesPendingDeliveriesWhoseNextAttemptIsShown() {
        db.jobs("j", 2, "n1");
        db.endpoint("w1", "o1", receiver.on("/", Receiver.status(500)));
        sweep("--webhook-backoff 14h").ok();
        receiver.on("/", Receiver.status(200));
        Result explained = cli("explain --json j00001");

        assertThat(explained.at("webhooks/0/httpStatus", "webhooks/0/eventId")).startsWith("500 evt_");
        assertThat(List.of(
                        explained.at("webhooks/0/nextAttemptAt"),
                        cli("status --json").at("endpoints/0/nextAttemptAt")))
                .allMatch(at -> Instant.parse(at).isAfter(Instant.now().plus(Duration.ofHours(13))));
        assertThat(cli("retry --json " + explained.at("webhooks/0/id")).at("retried"))
                .isEqualTo("1");
        assertThat(cli("deliver --json").at("webhooks/delivered")).isEqualTo("1");
        assertThat(cli("retry --json --all --organization o1").at("retried")).isEqualTo("1");
        assertThat(cli("deliver --json").at("webhooks/delivered")).isEqualTo("1");
    }

    @Test
    void anEndpointThatComesBackDuringALongPauseIsStillOwedItsWebhooks() {
        db.job("j1", "n1");
        db.endpoint("w1", "o1", receiver.on("/", Receiver.status(500), Receiver.status(200)));
        sweep().ok();
        db.sql("delete from \"Webhook\"");
        List.of("deliver", "pause").forEach(command -> cli(command).ok());
        db.endpoint("w1", "o1", receiver.url("/"));

        sweep().ok();
        moveClock("2 days");
        cli("resume").ok();

        assertThat(cli("deliver --json").at("webhooks/delivered")).isEqualTo("1");
    }

    @Test
    void anEndpointThatComesBackWithinADayIsOwedItsWebhooksHoweverShortTheHistory() {
        db.job("j1", "n1");
        db.endpoint("w1", "o1", receiver.on("/", Receiver.status(500), Receiver.status(200)));
        sweep().ok();
        db.sql("delete from \"Webhook\"");
        cli("deliver").ok();
        moveClock("10 hours");
        sweep("--history 6h").ok();

        db.endpoint("w1", "o1", receiver.url("/"));

        assertThat(cli("deliver --json").at("webhooks/delivered")).isEqualTo("1");
    }

    @Test
    void retryRevivesADeliveryWhoseSenderCrashedDuringItsLastAttempt() {
        db.job("j1", "n1");
        db.endpoint("w1", "o1", receiver.on("/", Receiver.status(500), Receiver.status(200)));
        sweep().ok();
        db.sql("update ingest_gc.delivery set attempts = 10, claim = gen_random_uuid(),"
                + " due_at = now() + interval '1 minute'");
        assertThat(cli("retry --json --all").at("retried"))
                .as("while the claim stands")
                .isEqualTo("0");
        skipAhead();

        assertThat(cli("retry --json --all").at("retried")).isEqualTo("1");

        assertThat(cli("deliver --json").at("webhooks/delivered")).isEqualTo("1");
    }
}
