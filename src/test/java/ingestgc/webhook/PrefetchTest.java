package ingestgc.webhook;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.lab.Proxy;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Claims that are made before an endpoint has room for them. */
class PrefetchTest extends Scenario {

    @ParameterizedTest
    @ValueSource(strings = {"pause", "restore --since 1h"})
    void noneIsSentAfterTheCommandReturns(String command) {
        db.jobs("j", 1_000, "n1");
        Semaphore answers = new Semaphore(300);
        db.endpoint("w1", "o1", receiver.on("/", (request, exchange) -> {
            boolean unused = answers.tryAcquire(150, TimeUnit.MILLISECONDS);
            exchange.sendResponseHeaders(200, -1);
        }));
        Running sweep = start("sweep");
        until(() -> receiver.requests().size() > 300);

        cli(command).ok();
        int out = receiver.requests().size();
        answers.release(1_000);

        sweep.result().ok();
        assertThat(receiver.requests()).hasSize(out).hasSizeLessThan(1_000);
    }

    @Test
    void claimsThatWereNeverSentUseNoAttempt() {
        db.jobs("j", 2_000, "n1");
        CountDownLatch gate = new CountDownLatch(1);
        AtomicInteger arrived = new AtomicInteger();
        db.endpoint("w1", "o1", receiver.on("/", (request, exchange) -> {
            if (arrived.incrementAndGet() > 500) {
                gate.await();
            }
            exchange.sendResponseHeaders(200, -1);
        }));
        Running sweep = start("sweep --json");
        until(() -> arrived.get() > 500 && db.count("ingest_gc.delivery where claim is not null") > 8);

        until(() -> db.count("ingest_gc.delivery where claim is not null") <= 8);
        gate.countDown();

        assertThat(sweep.result().ok().at("webhooks/delivered")).isEqualTo("2000");
        assertThat(receiver.requests()).hasSize(2_000).allMatch(request -> request.attempt() == 1);
        assertThat(db.count("ingest_gc.attempt")).isEqualTo(2_000);
    }

    @Test
    void aClaimWhoseCommitIsAnsweredAfterAPauseHasReturnedIsNotSent() {
        db.job("j1", "n1");
        db.endpoint("w1", "o1", receiver.url("/"));
        Proxy proxy = proxy();
        Proxy.Hold answer = proxy.holdAnswerToCommit("claimed as");
        Running sweep = start("sweep");

        answer.await(() -> cli("pause").ok());

        assertThat(sweep.result().ok().err()).contains("took too long to confirm");
        assertThat(receiver.requests()).isEmpty();
        assertThat(deliveries()).containsExactly("pending 0");
    }

    @Test
    void slowCommitsDelayWebhooksButDoNotStopThem() {
        db.job("j1", "n1");
        db.endpoint("w1", "o1", receiver.url("/"));
        db.sql("""
                create function slow() returns trigger language plpgsql as 'begin perform pg_sleep(1); return null; end';
                create constraint trigger slow after insert on ingest_gc.attempt initially deferred
                  for each row execute function slow()""");

        assertThat(sweep().ok().at("webhooks/delivered")).isEqualTo("1");
    }
}
