package ingestgc.hold;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.Scenario.Running;
import ingestgc.fixture.HostDb;
import ingestgc.fixture.Proxy;
import ingestgc.fixture.Statement;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** {@code hold --min-age}: a retention period for one customer. */
class MinimumAgeTest extends Scenario {
    @ParameterizedTest
    @CsvSource({"o1, false", "n1, false", "young old, false", "o1, true"})
    void onlyYoungerJobsAreKeptWhateverTheRunsFlags(String ids, boolean watched) {
        db.sql(watched ? read("sql/watch.sql") : "select");
        db.job("young", "n1", "COMPLETED", "89 days");
        db.job("old", "n1", "COMPLETED", "91 days");
        db.namespace("n2", "o2").job("other", "n2");

        assertThat(cli("hold --json --min-age 90d " + ids).at("holds/0/minAge")).isEqualTo("90d");

        assertThat(sweep("--dry-run").at("eligible")).isEqualTo("2");
        assertThat(cli("explain --json young").at("reasons")).isEqualTo("[\"hold\"]");
        sweep("--grace 1ms").ok();
        assertSurvivors("young");
        moveClock("2 days");
        sweep().ok();
        assertSurvivors();
    }

    @Test
    void itReachesABatchThatWasScannedBeforeIt() {
        db.job("j1", "n1");
        cli("migrate").ok();
        Proxy.Hold batch = proxy().hold(Statement.DELETE);
        Running sweep = start("sweep --json");

        batch.await(() -> cli("hold o1 --min-age 90d").ok());

        assertThat(sweep.result().outcome()).isEqualTo("exit 0, complete: 0 deleted, 1 skipped, 0 failed");
    }

    @Test
    void itPreservesNoCopyAndNoOtherHoldShortensIt() {
        db.job("old", "n1", "COMPLETED", "91 days");
        db.job("young", "n1");
        List.of("hold o1 --min-age 90d", "hold o1 --min-age 1d", "sweep", "hold o1 --for 1h")
                .forEach(command -> cli(command).ok());
        assertThat(cli("status --json").json().findValues("minAge"))
                .map(Object::toString)
                .containsExactly("null", "\"1d\"", "\"90d\"");

        moveClock("8 days");
        sweep().ok();

        assertSurvivors("young");
        assertThat(db.count(HostDb.COPIES)).isZero();
    }

    @Test
    void itSaysHowManyYoungerJobsAreAlreadyGoneAndHowToRestoreJustThose() {
        db.namespace("late", "contract").jobs("young", 3, "late");
        db.job("old", "late", "COMPLETED", "100 days");
        sweep().ok();

        List<String> lines =
                cli("hold contract --min-age 90d").ok().out().lines().toList();
        assertThat(lines.get(1)).contains("already collected: 3.");
        cli(lines.get(2).strip().replace("ingest-gc ", "")).ok();

        assertThat(db.survivors())
                .contains("young00001", "young00002", "young00003")
                .doesNotContain("old");
        assertThat(cli("hold contract --min-age 90d --json").ok().at("alreadyCollected"))
                .isEqualTo("[]");
    }
}
