package ingestgc.dispatch;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.Scenario.Running;
import ingestgc.fixture.HostDb;
import ingestgc.fixture.Proxy;
import ingestgc.fixture.Statement;
import ingestgc.outbox.Attempt;
import ingestgc.outbox.Claim;
import ingestgc.outbox.EndpointState;
import ingestgc.outbox.WebhookSettings;
import ingestgc.sender.Message;
import ingestgc.sender.Outcome;
import ingestgc.settings.Settings;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** {@code pause}, {@code restore} and {@code erase} beside requests that are out. */
class ClaimsTest extends Scenario {
    private final CountDownLatch answer = new CountDownLatch(1);

    private Running aSweepWithRequestsOut(int jobs, int status) {
        db.jobs("j", jobs, "n1");
        db.endpoint("w1", "o1", receiver.on("/", (request, exchange) -> {
            answer.await();
            exchange.sendResponseHeaders(status, -1);
        }));
        Running sweep = start("sweep");
        until(() -> receiver.requests().size() == Math.min(jobs, WebhookSettings.REQUESTS_PER_ENDPOINT));
        return sweep;
    }

    @ParameterizedTest
    @CsvSource({"pause, 200", "restore --since 1h, 500", "erase o1, 200", "erase o1, 500"})
    void aCommandWaitsForTheRequestsThatItCoversAndNoneStartsAfterIt(String command, int status) {
        Running sweep = aSweepWithRequestsOut(100, status);

        Running waiting = start(command);
        until(() -> log().contains("waiting for 8 webhook requests"));
        assertThat(waiting.future()).isNotDone();
        answer.countDown();
        waiting.result().ok();

        assertThat(db.count("ingest_gc.delivery where claim is not null")).isZero();
        sweep.result().ok();
        assertThat(receiver.requests()).hasSize(8);
        assertThat(db.count("ingest_gc.delivery where state = 'pending'")).isEqualTo(command.equals("pause") ? 92 : 0);
    }

    @Test
    void itDoesNotWaitForAnotherJobsRequestOrForAClaimThatHasExpired() {
        db.namespace("n2", "o2").job("other", "n2");
        aSweepWithRequestsOut(1, 200);

        cli("restore other").ok();
        Running pause = start("pause");
        until(() -> log().contains("waiting for 1 webhook requests"));
        skipAhead();
        pause.result().ok();
    }

    @Test
    void aPauseWaitsForAClaimWhoseCommitIsAnsweredLate() {
        db.job("j1", "n1");
        db.endpoint("w1", "o1", receiver.url("/"));
        Proxy.Hold commit = proxy().holdAnswerToCommit(Statement.CLAIM);
        Running sweep = start("sweep");
        commit.await();
        Running pause = start("pause");
        until(() -> log().contains("waiting for 1 webhook requests"));
        commit.release();

        pause.result().ok();
        assertThat(deliveries()).containsExactly("delivered 1");
        sweep.result().ok();
    }

    @Test
    void aRequestThatCouldOutlastItsClaimIsNotStarted() {
        Claim claim = new Claim(
                1,
                new UUID(0, 0),
                1,
                EndpointState.HEALTHY,
                2,
                new Message("w1", "evt_1", 0, 1, receiver.url("/"), "", "{}"));
        long longAgo =
                System.nanoTime() - WebhookSettings.TIME_TO_START.plusMillis(1).toNanos();
        Requests requests = own(new Requests(new Settings(Map.of("webhook-allow", "127.0.0.1"), Map.of(), null)
                .runSettings(Settings.Use.DELIVER)
                .webhooks()));
        List<Attempt> attempts = new ArrayList<>();

        requests.start(List.of(claim), longAgo);

        until(() -> {
            requests.settleEnded(attempts::addAll);
            return requests.isEmpty();
        });
        assertThat(attempts).map(Attempt::outcome).containsExactly(new Outcome.NotStarted());
        assertThat(receiver.requests()).isEmpty();
    }

    @Test
    void slowCommitsDelayWebhooksButDoNotStopThem() {
        db.job("j1", "n1");
        db.endpoint("w1", "o1", receiver.url("/"));
        db.sql("""
                create function slow() returns trigger language plpgsql as
                    'begin perform pg_sleep(1.5); return null; end';
                create constraint trigger slow after insert on ingest_gc.attempt initially deferred
                  for each row execute function slow()""");

        assertThat(sweep().ok().at("webhooks/delivered")).isEqualTo("1");
    }

    @Test
    void anErasureDuringAReplayLeavesItsDeliveryCancelled() {
        db.job("j1", "n1");
        db.endpoint("w1", "o1", receiver.url("/"));
        sweep().ok();
        createStallFunction();
        db.sql("""
                create constraint trigger stall after update on ingest_gc.delivery initially deferred
                    for each row when (new.state = 'pending') execute function stall()""");
        HostDb stalling = host("select pg_advisory_xact_lock(1)");
        Running replay = start("replay --endpoint w1 --since 1d");
        awaitStalledDelete();

        Running erase = start("erase j1");
        awaitBlockedSession();
        stalling.sql("commit");

        List.of(replay, erase).forEach(command -> command.result().ok());
        assertThat(deliveries()).containsExactly("cancelled 1 it was erased");
    }

    @Test
    void nothingIsClaimedOnceANewerReleaseHasUpgradedTheSchema() {
        db.endpoint("w1", "o1", receiver.url("/"));
        db.pendingDeliveries("w1", 1);
        Proxy proxy = proxy();
        Proxy.Hold claim = proxy.hold(Statement.CLAIM);
        Proxy.Hold nextClaim = proxy.hold(Statement.CLAIM);
        Running deliver = start("deliver");
        claim.await(() -> db.sql("insert into ingest_gc.migration values (99)"));
        nextClaim.await();
        deliver.signal().step(Duration.ofSeconds(10));
        nextClaim.release();

        assertThat(deliver.result().exit()).isEqualTo(3);
        assertThat(deliveries()).containsExactly("pending 0");
    }
}
