package ingestgc.hold;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.Scenario.Running;
import ingestgc.fixture.HostDb;
import ingestgc.fixture.Proxy.Hold;
import ingestgc.fixture.Result;
import ingestgc.fixture.Statement;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The usual reason for a pause is a migration of Agentset's, which locks its tables. */
class PausedRunTest extends Scenario {
    private static final String MIGRATION = "lock table organization, namespace, ingest_job, document, \"Webhook\"";

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aPausedSweepDoesNotWaitForThoseLocksAndStillErasesExpiredCopies(boolean withListsAndAVanishedEndpoint) {
        db.job("j1", "n1");
        sweep().ok();
        moveClock("8 days");
        if (withListsAndAVanishedEndpoint) {
            store("organization=o1");
            db.sql("insert into ingest_gc.vanished values ('w1')");
        }
        cli("pause").ok();
        host(MIGRATION);

        Result result = sweep("--recovery-budget 2s");

        assertThat(result.outcome()).as(result.err()).isEqualTo("exit 0, paused: 0 deleted, 0 skipped, 0 failed");
        assertThat(result.err()).doesNotContain("trying again");
        assertThat(db.count(HostDb.COPIES)).isZero();
        assertThat(cli("status --json").at("lastRun/stop")).isEqualTo("paused");
        cli("deliver --recovery-budget 2s").ok();
    }

    @ParameterizedTest
    @EnumSource(names = {"DELETE", "SCAN", "READ_ENDPOINTS"})
    void aPauseEndsTheWaitOfARunThatHadBegun(Statement statement) {
        db.job("j1", "n1");
        db.endpoint("w1", "o1", receiver.url("/"));
        Hold held = proxy().hold(statement);
        Running sweep = start("sweep --json");
        held.await(() -> host("lock table ingest_job, organization nowait"));
        until(() -> log().contains("trying again"));

        cli("pause").ok();

        sweep.result().ok();
        assertThat(receiver.requests()).isEmpty();
    }
}
