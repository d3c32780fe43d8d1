package ingestgc.metrics;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.fixture.Programs;
import ingestgc.fixture.Receiver;
import ingestgc.fixture.Receiver.Request;
import ingestgc.fixture.Result;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class MetricsPublisherTest extends Scenario {
    @TempDir
    private Path folder;

    @Test
    void theFileKeepsTheLastSuccessThroughARunThatCannotReachTheDatabase() throws IOException {
        Path file = folder.resolve("ingest-gc.prom");
        environment.put("INGEST_GC_METRICS_FILE", file.toString());
        db.jobs("j", 2, "n1");
        db.endpoint("w1", "o1", receiver.on("/", Receiver.status(500)));
        sweep("--dry-run").ok();
        assertThat(file).doesNotExist();

        sweep("--max-jobs 1").ok();

        assertThat(Files.readAllLines(file))
                .contains(
                        "ingest_gc_last_run_jobs{outcome=\"deleted\"} 1.0",
                        "ingest_gc_last_run_stop{reason=\"max-jobs\"} 1.0",
                        "ingest_gc_last_run_failed 0.0",
                        "ingest_gc_webhook_backlog{state=\"pending\"} 1.0");
        String success = Files.readAllLines(file).stream()
                .filter(line -> line.startsWith(Metrics.LAST_SUCCESS))
                .findFirst()
                .orElseThrow();

        environment.put("DATABASE_URL", db.url(Programs.freePort()));
        assertThat(sweep("--recovery-budget 1ms").exit()).isOne();

        assertThat(Files.readAllLines(file))
                .contains(
                        success,
                        "ingest_gc_last_run_failed 1.0",
                        "ingest_gc_recoveries_total{outcome=\"exhausted\"} 1.0");
        assertThat(folder.toFile().list()).containsExactly("ingest-gc.prom");
    }

    @Test
    void deliverPublishesItsOwnCountsAndTheStoredLastRun() {
        db.job("j1", "n1");
        db.endpoint("w1", "o1", receiver.on("/", Receiver.status(500), Receiver.status(200)));
        sweep().ok();
        skipAhead();

        cli("deliver --metrics-file " + folder.resolve("gc.prom")).ok();

        assertThat(folder.resolve("gc.prom"))
                .content()
                .contains(
                        "deliveries_total{outcome=\"delivered\"} 1.0",
                        "last_run_jobs{outcome=\"deleted\"} 1.0",
                        Metrics.LAST_SUCCESS);
    }

    @Test
    void aRunWithFailedJobsIsNoSuccess() {
        db.job("j1", "n1");
        beforeEachDelete("raise 'no'");

        sweep("--pushgateway " + receiver.url("/").replace("//", "//user:pw@"));

        Request push = receiver.requests().get(0);
        assertThat(push.method() + " " + push.path() + " " + push.headers().getFirst("Authorization"))
                .isEqualTo("POST /metrics/job/ingest-gc/instance/127.0.0.1:" + db.server.port + "_" + db.name
                        + " Basic dXNlcjpwdw==");
        assertThat(push.body())
                .contains("ingest_gc_last_run_jobs{outcome=\"failed\"} 1.0")
                .doesNotContain(Metrics.LAST_SUCCESS);
        assertThat(cli("status").out()).contains("Last success: never");
    }

    @Test
    void aFailureToPublishNeitherUndoesNorHidesTheRun() {
        db.job("j1", "n1");
        String gateway = receiver.on("/metrics/job/ingest-gc", Receiver.status(302, "Location", "/"))
                .replace("//", "//user:hunter2@");

        Result result = sweep("--metrics-file " + folder.resolve("missing/file.prom") + " --pushgateway " + gateway);

        assertThat(result.outcome()).isEqualTo("exit 0, complete: 1 deleted, 0 skipped, 0 failed");
        assertThat(result.err())
                .contains("metrics-file: could not write", "HTTP 302")
                .doesNotContain("hunter2");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "/metrics/job/gc/instance/a",
                "/metrics/job@base64/Z2M",
                "/gateway/metrics/job@base64/Z2M/instance@base64/YS9i"
            })
    void aUrlThatNamesItsGroupIsPushedToAsItIs(String path) {
        sweep("--pushgateway " + receiver.url(path)).ok();

        assertThat(receiver.requests()).map(Request::path).containsExactly(path);
    }
}
