package ingestgc.run;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.fixture.HostDb;
import ingestgc.fixture.Proxy;
import ingestgc.fixture.Receiver;
import ingestgc.fixture.Result;
import ingestgc.fixture.Statement;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Once {@code settings --yes} has returned, nothing is deleted, erased or sent under the old values. */
class SettingsChangeDuringRunTest extends Scenario {
    private static final String WAITING_FOR_THE_LOCK = "pg_locks where locktype = 'advisory' and not granted"
            + " and database = (select oid from pg_database where datname = current_database())";

    /** Starts a command whose first such statement is held, and runs the other commands before releasing it. */
    private Running startAndInterleave(String command, Statement statement, String... others) {
        Proxy.Hold held = proxy().hold(statement);
        Running running = start(command);
        held.await();
        environment.put("DATABASE_URL", db.url());
        for (String other : others) {
            cli(other).ok();
        }
        held.release();
        return running;
    }

    @ParameterizedTest
    @EnumSource(names = {"TAKE_LEASE", "SCAN", "DELETE"})
    void aChangeBeforeTheFirstBatchStopsTheRunAndTheNextRunCollectsTheRest(Statement statement) {
        db.namespace("n2", "o2").job("spared", "n1");
        db.job("garbage", "n2");

        Running sweep = startAndInterleave("sweep --json", statement, "settings set exclude-organization=o1 --yes");

        assertThat(sweep.result().outcome()).startsWith("exit 0, settings-changed: 0 deleted");
        assertSurvivors("spared", "garbage");
        assertThat(cli("status --json").at("lastRun/stop", "lastSuccessAt")).isEqualTo("settings-changed null");
        assertThat(sweep().outcome()).isEqualTo("exit 0, complete: 1 deleted, 0 skipped, 0 failed");
        assertSurvivors("spared");
    }

    @ParameterizedTest
    @CsvSource({"grace=90d, settings-changed, 1", "webhook-allow=127.0.0.1, complete, 3"})
    void theCommandWaitsForABatchInProgressAndStopsTheRunOnlyIfItChangesSomething(
            String assignment, String stop, int deleted) {
        db.jobs("j", 3, "n1");
        HostDb stall = stallDeletes();
        Running sweep = start("sweep --json --batch-size 1");
        awaitStalledDelete();

        Running change = start("settings set --yes " + assignment);
        until(() -> db.count(WAITING_FOR_THE_LOCK) == 1);
        stall.sql("commit");

        change.result().ok();
        assertThat(sweep.result().ok().at("stop", "deleted")).isEqualTo(stop + " " + deleted);
        assertThat(db.count("ingest_job")).isEqualTo(3 - deleted);
        assertThat(cli("status --json").at("lastSuccessAt")).isNotEqualTo("null");
    }

    @Test
    void aChangeBeforeTheMaintenanceKeepsTheRecordsThatTheOldHistoryWouldErase() {
        db.job("j1", "n1");
        store("history=30d");
        sweep().ok();
        moveClock("100 days");

        Running sweep = startAndInterleave("sweep --json", Statement.RELEASE_LEASE, "settings set history=365d --yes");

        assertThat(sweep.result().ok().at("stop")).isEqualTo("settings-changed");
        assertThat(db.count("ingest_gc.collected_job")).isOne();
        assertThat(db.count("ingest_gc.run")).isEqualTo(2);
    }

    @ParameterizedTest
    @ValueSource(strings = {"sweep", "deliver"})
    void theCommandWaitsForRequestsInFlightAndNoOtherRequestFollows(String command) {
        CountDownLatch respond = new CountDownLatch(1);
        db.endpoint("w1", "o1", receiver.on("/", (request, exchange) -> {
            respond.await();
            Receiver.status(200).give(request, exchange);
        }));
        db.pendingDeliveries("w1", 30);
        Running sending = start(command + " --json");
        until(() -> receiver.requests().size() == 8);

        Running change = start("settings set webhooks=off --yes");
        until(() -> log().contains("waiting for 8 webhook requests"));
        respond.countDown();

        change.result().ok();
        assertThat(db.count("ingest_gc.delivery where state = 'delivered'")).isEqualTo(8);
        Result result = sending.result().ok();
        assertThat(result.at("webhooks/delivered", "webhooks/pending")).isEqualTo("8 22");
        assertThat(result.out().contains("\"stop\":\"settings-changed\"")).isEqualTo(command.equals("sweep"));
        assertThat(receiver.requests()).hasSize(8);
    }

    @Test
    void aChangeBetweenThePollAndTheClaimPreventsTheClaim() {
        db.endpoint("w1", "o1", receiver.url("/"));
        db.pendingDeliveries("w1", 3);

        Running deliver = startAndInterleave("deliver", Statement.READ_ENDPOINTS, "settings set webhooks=off --yes");

        assertThat(deliver.result().ok().out()).contains("0 delivered", "The stored settings changed");
        assertThat(receiver.requests()).isEmpty();
    }

    @ParameterizedTest
    @CsvSource({"pause, paused", "settings set grace=90d --yes, settings-changed"})
    void aRunThatWaitsForItsRateStops(String command, String stop) {
        db.jobs("j", 3, "n1");
        Running sweep = start("sweep --json --max-rate 0.001");
        until(() -> db.count("ingest_job") == 2);

        cli(command).ok();

        assertThat(sweep.result().ok().at("stop", "deleted")).isEqualTo(stop + " 1");
    }

    @ParameterizedTest
    @CsvSource({"pause, paused", "settings set grace=90d --yes, settings-changed"})
    void theFullScanOfTheWatchStopsAndTheNextRunContinuesIt(String command, String stop) {
        db.jobs("j", 3, "n1");
        db.sql(read("sql/watch.sql"));

        Running sweep = startAndInterleave("sweep --json", Statement.NOTE_JOBS, command);

        assertThat(sweep.result().ok().at("stop", "eligible")).isEqualTo(stop + " 0");
        assertThat(db.count("ingest_gc.watch where scanned_at is null and after_job <> ''"))
                .isOne();
        cli("resume").ok();
        cli("settings unset grace --yes").ok();
        assertThat(sweep().ok().at("stop", "deleted")).isEqualTo("complete 3");
    }

    @Test
    void aRunThatMissesAWholePauseStillNoticesTheChangeThatWasMadeDuringIt() {
        db.job("j1", "n1");

        Running sweep =
                startAndInterleave("sweep --json", Statement.SCAN, "pause", "settings set grace=90d --yes", "resume");

        assertThat(sweep.result().ok().at("stop", "deleted")).isEqualTo("settings-changed 0");
    }

    @Test
    void aRunThatEndsInAUsageErrorErasesAndSendsNothing() {
        db.job("j1", "n1");
        db.endpoint("w1", "o1", receiver.on("/", Receiver.status(500), Receiver.status(200)));
        sweep().ok();
        moveClock("20 days");

        assertThat(sweep("--namespace typo --history 10d").exit()).isEqualTo(2);

        assertThat(db.count(HostDb.COPIES)).isOne();
        assertThat(deliveries()).containsExactly("pending 1 HTTP 500");
        assertThat(cli("status --json").at("lastRun/error")).contains("no namespace has the id typo");
    }
}
