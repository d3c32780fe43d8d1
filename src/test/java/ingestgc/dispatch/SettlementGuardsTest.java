package ingestgc.dispatch;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.fixture.Proxy;
import ingestgc.fixture.Proxy.Hold;
import ingestgc.fixture.Proxy.Loss;
import ingestgc.fixture.Receiver;
import ingestgc.fixture.Receiver.Answer;
import ingestgc.fixture.Statement;
import ingestgc.fixture.TaskApiMock;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Tests how a response is stored when its delivery has changed since the request was sent. */
class SettlementGuardsTest extends Scenario {
    private static final Answer OK = Receiver.status(200);

    @BeforeEach
    void queueOneDelivery() {
        db.endpoint("w1", "o1", receiver.url("/"));
        db.pendingDeliveries("w1", 1);
    }

    /** Returns an answer that first runs {@code change}, as another process might while the request is in flight. */
    private Answer after(String change, Answer answer) {
        return (request, exchange) -> {
            db.sql(change);
            answer.give(request, exchange);
        };
    }

    @Test
    void aSuccessThatIsStoredAgainAfterALostCommitDoesNotEndAReplay() {
        Proxy proxy = proxy();
        proxy.loseCommit(Statement.SETTLE, Loss.AFTER, 1);
        Hold secondTry = proxy.hold(Statement.SETTLE, () -> proxy.lostCommits() == 1);
        Running deliver = start("deliver");

        secondTry.await(() -> cli("replay --endpoint w1 --since 1d").ok());

        deliver.result().ok();
        assertThat(deliveries()).containsExactly("delivered 2");
    }

    /** {@code pause}, {@code restore} and {@code erase} wait for the newer claim, whose request may be in flight. */
    @Test
    void aLateSuccessLeavesANewerClaimStanding() {
        receiver.on("/", after("update ingest_gc.delivery set attempts = 2, claim = gen_random_uuid()", OK));

        cli("deliver").ok();

        assertThat(deliveries()).containsExactly("delivered 2");
        assertThat(db.count("ingest_gc.delivery where claim is not null")).isOne();
    }

    @Test
    void aLateSuccessEndsADeliveryThatHasBecomeReadyAgain() {
        receiver.on("/", after("update ingest_gc.delivery set ready = true", OK));

        cli("deliver").ok();

        assertThat(deliveries()).containsExactly("delivered 1");
    }

    @Test
    void aSuccessThatArrivesWhileItsEndpointIsMissingCanBeReplayed() {
        receiver.on("/", after("update ingest_gc.delivery set state = 'cancelled', cause = 'endpoint-deleted'", OK));

        cli("deliver").ok();

        assertThat(cli("replay --json --endpoint w1 --since 1d").at("replayed")).isEqualTo("1");
    }

    /** A hand-over that gets no response is due again at once, unless its delivery has ended. */
    @Test
    void aFailureWithoutABackoffIsStoredForACancelledDelivery() {
        store("webhooks=agentset");
        environment.put("TRIGGER_SECRET_KEY", TaskApiMock.KEY);
        receiver.on(TaskApiMock.PATH, after("update ingest_gc.delivery set state = 'cancelled'", Receiver.DROP));

        cli("deliver");

        assertThat(db.sql("select state, attempts, claim from ingest_gc.delivery"))
                .containsExactly("cancelled 1 null");
    }
}
