package ingestgc.dispatch;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.fixture.HostDb;
import ingestgc.fixture.Proxy;
import ingestgc.fixture.Proxy.Hold;
import ingestgc.fixture.Proxy.Loss;
import ingestgc.fixture.Statement;
import ingestgc.fixture.TaskApiMock;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** Tests the conditions under which a delivery is claimed, and under which a claim is undone. */
class ClaimGuardsTest extends Scenario {
    @BeforeEach
    void queueOneDelivery() {
        db.endpoint("w1", "o1", receiver.url("/"));
        db.pendingDeliveries("w1", 1);
    }

    /** The settings are changed in SQL, because the {@code settings} command may wait for the claim's transaction. */
    @Test
    void aClaimIsNotMadeUnderSettingsThatHaveSinceChanged() {
        receiver.on(TaskApiMock.PATH, new TaskApiMock());
        environment.put("TRIGGER_SECRET_KEY", TaskApiMock.KEY);
        Hold claim = proxy().hold(Statement.CLAIM);
        start("serve --listen 127.0.0.1:0 --schedule @yearly");

        claim.await(() -> db.sql("""
                insert into ingest_gc.schedule_setting (name, value, stored_at)
                values ('webhooks', 'agentset', clock_timestamp())"""));

        until(() -> db.count("ingest_gc.delivery where state = 'pending'") == 0);
        assertThat(deliveries()).containsExactly("handed-over 1");
        assertThat(receiver.requests("/")).isEmpty();
    }

    @ParameterizedTest
    @CsvSource({
        "update organization set \"webhookEnabled\" = false, parked 0 the organization has webhooks disabled",
        "update ingest_gc.event set body = null, cancelled 0 it was erased"
    })
    void aChangeJustBeforeTheClaimStopsTheRequest(String change, String delivery) {
        Hold claim = proxy().hold(Statement.CLAIM);
        Running deliver = start("deliver");

        claim.await(() -> db.sql(change));

        deliver.result().ok();
        assertThat(deliveries()).containsExactly(delivery);
        assertThat(receiver.requests()).isEmpty();
    }

    @Test
    void aPauseWaitsForAnOpenClaimTransactionWhichThenClaimsNothing() {
        Hold claim = proxy().hold(Statement.CLAIM);
        Running deliver = start("deliver");
        claim.await();

        Running pause = start("pause");
        awaitBlockedSession();
        assertThat(pause.future()).isNotDone();
        claim.release();

        List.of(pause, deliver).forEach(command -> command.result().ok());
        assertThat(deliveries()).containsExactly("pending 0");
        assertThat(receiver.requests()).isEmpty();
    }

    @ParameterizedTest
    @EnumSource(names = {"AFTER", "LATE"})
    void aClaimWhoseCommitIsLostIsUndoneAndAnotherSendersClaimStands(Loss loss) {
        db.pendingDeliveries("w1", 1);
        db.sql("update ingest_gc.delivery set attempts = 1, claim = gen_random_uuid(), ready = false,"
                + " due_at = now() + interval '1 hour' where id = 2");
        Proxy proxy = proxy();
        proxy.loseCommit(Statement.CLAIM, loss, 1);

        cli("deliver").ok();

        assertThat(proxy.lostCommits()).isOne();
        assertThat(deliveries()).containsExactly("delivered 1", "pending 1");
        assertThat(receiver.requests()).hasSize(1);
    }

    /** Runs {@code deliver} against a task API that makes {@code change} and then refuses, which undoes the claim. */
    private void refuseHandOverAfter(String change) {
        store("webhooks=agentset");
        environment.put("TRIGGER_SECRET_KEY", TaskApiMock.KEY);
        receiver.on(TaskApiMock.PATH, (request, exchange) -> {
            db.sql(change);
            exchange.sendResponseHeaders(401, -1);
        });
        cli("deliver");
        assertThat(receiver.requests()).hasSize(1);
    }

    @Test
    void undoingAnExpiredClaimLeavesANewerClaimStanding() {
        refuseHandOverAfter("""
                update ingest_gc.delivery set attempts = 2, claim = gen_random_uuid();
                insert into ingest_gc.attempt (delivery_id, number) values (1, 2)""");

        assertThat(deliveries()).containsExactly("pending 2");
        assertThat(db.count("ingest_gc.delivery where claim is not null and due_at > now()"))
                .isOne();
        assertThat(db.count("ingest_gc.attempt where number = 2")).isOne();
    }

    @Test
    void undoingTheClaimOfACancelledDeliveryLeavesItCancelledForTheSameReason() {
        refuseHandOverAfter("update ingest_gc.delivery set state = 'cancelled', reason = 'it was erased'");

        assertThat(deliveries()).containsExactly("cancelled 0 it was erased");
        assertThat(db.count("ingest_gc.attempt")).isZero();
    }

    @Test
    void anEndpointThatWasGivenUpOnIsSentNothing() {
        db.sql("insert into ingest_gc.endpoint (id, failures, given_up, reason) values ('w1', 9, true, 'HTTP 500')");

        cli("deliver").ok();

        assertThat(deliveries()).singleElement().asString().startsWith("parked 0 HTTP 500");
        assertThat(receiver.requests()).isEmpty();
    }

    /** The lock makes processes take turns at an endpoint's circuit breaker and rate limit. */
    @Test
    void nothingIsClaimedWhileAnotherProcessHasTheEndpointLocked() {
        db.sql("insert into ingest_gc.endpoint (id, failures) values ('w1', 1)");
        HostDb other = host("select from ingest_gc.endpoint for update");
        Running deliver = start("deliver");

        awaitBlockedSession();
        assertThat(deliveries()).containsExactly("pending 0");

        other.sql("commit");
        deliver.result().ok();
        assertThat(deliveries()).containsExactly("delivered 1");
    }

    @Test
    void parkingADeliveryDropsItsExpiredClaim() {
        db.sql("update ingest_gc.delivery set attempts = 2, claim = gen_random_uuid()");

        cli("deliver --webhook-max-attempts 2").ok();

        assertThat(db.sql("select state, claim from ingest_gc.delivery")).containsExactly("parked null");
    }
}
