package ingestgc.inspect;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.fixture.HostDb;
import ingestgc.fixture.Receiver;
import ingestgc.fixture.Result;
import org.junit.jupiter.api.Test;

class VerdictTest extends Scenario {
    @Test
    void everyReasonIsGiven() {
        db.job("j1", "n1", "PROCESSING", "1 hour");
        db.sql(HostDb.insertDocument("j1")
                + "; update namespace set status = 'DELETING'; update organization set status = 'DELETING'");

        assertThat(cli("explain job_j1 --json --exclude-namespace n1").at("verdict", "reasons", "graceEndsAt"))
                .isEqualTo(
                        "kept [\"status\",\"documents\",\"grace\",\"namespace\",\"organization\",\"excluded\"] null");
    }

    @Test
    void itSaysWhenTheGraceOfTheJobsStatusEnds() {
        db.job("j1", "n1", "FAILED", "0");
        db.sql("update ingest_job set \"updatedAt\" = '2090-01-01 10:00'");

        assertThat(cli("explain j1 --grace-failed 2d").ok().out()).isEqualTo("""
                Job j1 (FAILED, namespace n1) is kept.
                  grace: it was updated too recently
                Its grace period ends at 2090-01-03T10:00:00Z.
                """);
    }

    @Test
    void aJobIsCollectableThenCollectedWithItsRunAndWebhooks() {
        db.job("j1", "n1");
        db.endpoint("w1", "o1", receiver.url("/"));
        db.endpoint("w2", "o1", receiver.on("/gone", Receiver.status(410)));
        assertThat(cli("explain j1 --json").at("verdict", "reasons")).isEqualTo("collectable []");

        String run = sweep().at("runId");

        Result result = cli("explain job_j1 --json");
        assertThat(result.at("verdict", "runId")).isEqualTo("collected " + run);
        assertThat(result.json().get("webhooks").findValuesAsString("state"))
                .containsExactlyInAnyOrder("delivered", "parked");
        assertThat(cli("explain j1").out()).contains("was collected at", run, "HTTP 410");
    }

    @Test
    void underAnOlderSchemaItAsksForAMigrationAndDoesNotBlameTheRole() {
        db.job("present", "n1");
        db.sql("delete from ingest_gc.migration where version >= 6;"
                + " comment on table ingest_gc.migration is 'Format 5'");

        assertThat(cli("explain present").ok().out())
                .contains("ingest-gc migrate")
                .doesNotContain("role");
    }

    @Test
    void aJobThatNeverWasIsUnknown() {
        assertThat(cli("explain nope").ok().out()).contains("unknown", "no run in the history");
        sweep().ok();
        assertThat(cli("explain nope --json").ok().at("verdict", "reasons")).isEqualTo("unknown []");
    }

    @Test
    void withoutAJobItCountsEmptyJobsUnderEachOfTheirReasons() {
        db.jobs("full", 3, "n1");
        fill("n1");
        db.jobs("garbage", 4, "n1");
        db.job("running", "n1", "PROCESSING", "1 hour");
        db.job("young", "n1", "FAILED", "1 hour");
        db.sql("update ingest_job set \"updatedAt\" = '2020-01-01' where id in ('garbage00002', 'full00001')");
        cli("hold garbage00001").ok();

        assertThat(cli("explain --json").at("empty", "collectable", "kept", "oldestCollectableUpdatedAt"))
                .isEqualTo("6 3 {\"status\":1,\"grace\":2,\"hold\":1} 2020-01-01T00:00:00Z");
        assertThat(cli("explain").out()).contains("Collectable: 3, the oldest", "it was updated too recently");
    }
}
