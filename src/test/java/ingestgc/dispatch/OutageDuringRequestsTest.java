package ingestgc.dispatch;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.fixture.Proxy;
import ingestgc.fixture.Receiver;
import ingestgc.fixture.Statement;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** A response that arrives while the database is unreachable is stored, and its webhook is not sent again. */
class OutageDuringRequestsTest extends Scenario {
    @ParameterizedTest
    @EnumSource(names = {"POLL", "READ_ENDPOINTS"})
    void claimsThatExpireDuringAnOutageAreNotClaimedAgainByTheProcessThatHasTheirResponses(Statement interrupted) {
        CountDownLatch respond = new CountDownLatch(1);
        db.jobs("j", 3, "n1");
        db.endpoint("w1", "o1", receiver.on("/", (request, exchange) -> {
            respond.await();
            Receiver.status(200).give(request, exchange);
        }));
        Proxy proxy = proxy();
        Running sweep = start("sweep --json");
        until(() -> receiver.requests().size() == 3);

        // A fourth delivery gives the dispatcher a reason to claim while the first three are in flight.
        Proxy.Hold outage = proxy.hold(interrupted);
        db.pendingDeliveries("w1", 1);
        outage.await();
        respond.countDown();
        db.sql("update ingest_gc.delivery set due_at = now() where claim is not null");
        proxy.forgetRules();
        proxy.cut();
        outage.release();

        assertThat(sweep.result().ok().at("webhooks/queued", "webhooks/delivered"))
                .isEqualTo("3 4");
        assertThat(receiver.requests()).hasSize(4).allMatch(request -> request.attempt() == 1);
    }
}
