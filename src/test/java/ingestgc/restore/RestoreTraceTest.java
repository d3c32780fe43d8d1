package ingestgc.restore;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.Scenario.Running;
import ingestgc.fixture.HostDb;
import ingestgc.fixture.Proxy;
import ingestgc.fixture.Receiver;
import ingestgc.fixture.Result;
import ingestgc.fixture.Statement;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import tools.jackson.databind.JsonNode;

/** What a restore says, and what it leaves in the history. */
class RestoreTraceTest extends Scenario {
    @BeforeEach
    void collect() {
        db.jobs("j", 3, "n1");
        db.namespace("n2", "o2").job("k", "n2");
        sweep().ok();
    }

    @Test
    void historyAndExplainShowThatAJobCameBack() {
        store("grace=3d");
        Instant again = Instant.parse(cli("restore --json j00001").at("collectableAt"));

        assertThat(Duration.between(Instant.now(), again).toHours())
                .as("by the schedule's grace")
                .isEqualTo(71);
        assertThat(cli("history --json --namespace n1").json().findValues("restoredAt"))
                .map(JsonNode::isNull)
                .containsExactly(false, true, true);
        assertThat(cli("explain j00001").out()).contains("is kept", "It was collected, and restored at");
        assertThat(cli("history --json --summary").at("organizations"))
                .isEqualTo("[{\"id\":\"o1\",\"collected\":3,\"restored\":1,\"told\":0},"
                        + "{\"id\":\"o2\",\"collected\":1,\"restored\":0,\"told\":0}]");

        moveClock("31 days");
        sweep("--grace 90d").ok();
        assertThat(db.count("ingest_gc.collected_job where restored_at is not null"))
                .isZero();
    }

    @Test
    void aHoldIsPlacedInTheSameTransactionAndAlsoOnJobsThatAreAlreadyBack() {
        cli("restore j00001").ok();

        assertThat(cli("restore --json --hold j00001 j00002").at("restored", "alreadyBack", "collectableAt"))
                .isEqualTo("1 1 null");

        assertThat(db.sql("select id from ingest_gc.hold h join ingest_job j using (id) where h.xmin = j.xmin"))
                .containsExactly("j00002");
        cli("restore j00003").ok();
        moveClock("2 days");
        sweep().ok();
        assertSurvivors("j00001", "j00002");
    }

    @Test
    void aWebhookThatWasInFlightWhenItsJobCameBackIsNeverReplayed() {
        CountDownLatch restored = new CountDownLatch(1);
        db.job("late", "n1");
        db.endpoint("slow", "o1", receiver.on("/slow", (request, exchange) -> {
            restored.await();
            exchange.sendResponseHeaders(200, -1);
        }));
        Running sweep = start("sweep");
        until(() -> receiver.requests().size() == 1);

        Running restore = start("restore late --hold");
        until(() -> db.survivors().contains("late"));
        restored.countDown();
        restore.result().ok();
        sweep.result().ok();

        assertThat(deliveries()).containsExactly("delivered 1 the job was restored");
        assertThat(cli("replay --endpoint slow --since 1d --json").ok().at("replayed"))
                .isEqualTo("0");
    }

    @Test
    void aDryRunForeseesThatOnlyOneOfTwoJobsWithTheSameExternalIdComesBack() {
        db.job("twin", "n1");
        db.sql("update ingest_job set \"externalId\" = 'x-j00001'");
        sweep().ok();

        for (String command : List.of("restore --json j00001 twin --dry-run", "restore --json j00001 twin")) {
            assertThat(cli(command).at("restored", "notRestored/0/reason"))
                    .as(command)
                    .isEqualTo("1 external-id-taken");
        }
    }

    @Test
    void aLockedOutboxIsMetBeforeAnyJobIsInserted() {
        db.sql("""
                create sequence inserts;
                create function counted() returns trigger language plpgsql as $$ begin perform nextval('inserts');
                    return new; end $$;
                create trigger counted before insert on ingest_job for each row execute function counted()""");
        for (String table : List.of("event", "delivery")) {
            HostDb indexing = host("lock table ingest_gc." + table + " in share mode");

            assertThat(cli("restore j00001 --recovery-budget 100ms").exit()).isOne();

            assertThat(db.sql("select is_called from inserts")).as(table).containsExactly("f");
            indexing.sql("commit");
        }
    }

    @Test
    void untilBoundsSinceAndBothAreRepeatedInUtc() {
        db.sql("update ingest_gc.collected_job set collected_at = '2026-01-02 03:00Z' where namespace_id = 'n2'");

        Result result = cli("restore --json --since 20260102T020000Z --until", "2026-01-02 05:00:01 +0200");

        assertThat(result.at("restored", "since", "until")).isEqualTo("1 2026-01-02T02:00:00Z 2026-01-02T03:00:01Z");
        assertSurvivors("k");
    }

    @Test
    void aHoldKeepsARestoredJobsWebhookBodyButItIsNeverSentAgain() {
        db.job("held", "n1");
        db.endpoint("w1", "o1", receiver.url("/"));
        List.of("sweep", "hold o1", "restore held")
                .forEach(command -> cli(command).ok());

        assertThat(db.count("ingest_gc.event where body is not null")).isOne();
        db.sql("delete from ingest_gc.collected_job");
        assertThat(cli("replay --json --endpoint w1 --since 1d").at("replayed")).isEqualTo("0");
    }

    @Test
    void aListNeitherLetsAnotherCustomersJobBeHeldNorHidesAHeldOneOfItsOwn() {
        cli("restore k").ok();

        assertThat(cli("restore --json k --hold --organization o1").at("notRestored/0/reason"))
                .isEqualTo("filtered-out");
        assertThat(db.count("ingest_gc.hold")).isZero();

        cli("hold j00001 --organization o1").ok();
        assertThat(cli("release --json j00001 --organization o1").ok().at("released"))
                .isEqualTo("1");
    }

    @Test
    void aRestoreThatFailsPartOfTheWaySaysSoInItsResultAndInTheAuditTrail() {
        host("lock table ingest_gc.collected_job in share mode");

        Result result = cli("restore --json j00001 --recovery-budget 200ms");

        assertThat(result.at("restored", "error")).startsWith("0 the recovery budget");
        assertThat(db.sql("select result from ingest_gc.action where command = 'restore'"))
                .singleElement()
                .asString()
                .contains("Failed: the recovery budget");
    }

    @ParameterizedTest
    @ValueSource(strings = {"by-hand", "--since 1h"})
    void aJobThatCameBackByOtherMeansHasItsUnsentWebhooksCancelledToo(String chosen) {
        db.job("by-hand", "n1");
        db.endpoint("refusing", "o1", receiver.on("/refusing", Receiver.status(500)));
        sweep().ok();
        db.job("by-hand", "n1");
        String states = "select distinct state from ingest_gc.delivery join ingest_gc.event e on e.id = event_id"
                + " where job_id = 'by-hand' and endpoint_id = 'refusing'";

        cli("restore --dry-run " + chosen).ok();
        assertThat(db.sql(states)).containsExactly("pending");

        assertThat(cli("restore --json " + chosen).ok().at("alreadyBack")).isEqualTo("1");
        assertThat(db.sql(states)).containsExactly("cancelled");
    }

    @Test
    void aJobThatIsCollectedAgainJustBeforeItsHoldComesBackAllTheSame() {
        cli("restore k").ok();
        moveClock("2 days");
        Proxy.Hold hold = proxy().hold(Statement.PLACE_HOLD);
        Running restore = start("restore --json k --hold");

        hold.await(() -> sweep().ok());

        assertThat(restore.result().ok().at("restored", "alreadyBack")).isEqualTo("1 0");
        assertSurvivors("k");
    }

    @Test
    void explainPromisesNoRestoreIntoADeletedNamespace() {
        db.sql("delete from organization where id = 'o2'");

        assertThat(cli("explain k").ok().out()).contains("cannot be restored").doesNotContain("can restore it");
        assertThat(cli("explain --json k").at("namespaceGone")).isEqualTo("true");
        assertThat(cli("explain j00001").ok().out()).contains("can restore it");
    }
}
