package ingestgc.run;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.Scenario.Running;
import ingestgc.db.Operator;
import ingestgc.db.Pool;
import ingestgc.dispatch.DeliveryCounts;
import ingestgc.fixture.Programs;
import ingestgc.fixture.Receiver;
import ingestgc.fixture.Result;
import ingestgc.metrics.Metrics;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What the stored runs and the metrics say when something is wrong. */
class HealthTest extends Scenario {
    @Test
    void aBadDatabaseUrlIsPublishedAsARefusal(@TempDir Path folder) {
        environment.put("DATABASE_URL", "mysql://localhost/app");
        Path file = folder.resolve("gc.prom");

        assertThat(sweep("--metrics-file " + file + " --pushgateway " + receiver.url("/"))
                        .exit())
                .isEqualTo(2);

        assertThat(file).content().contains("ingest_gc_last_run_refused 1");
    }

    @TempDir
    private Path folder;

    private String lastSuccess() {
        return cli("status --json").at("lastSuccessAt");
    }

    /** Makes every sweep refuse to delete, because a deletion would cascade to this table. */
    private void addUnsafeTable() {
        db.sql("create table invoice (job text references ingest_job on delete cascade)");
    }

    @Test
    void aRefusedRunIsStoredSendsWhatIsOwedAndStaysFailedAfterDeliver() {
        Path file = folder.resolve("gc.prom");
        environment.put("INGEST_GC_METRICS_FILE", file.toString());
        db.job("j1", "n1");
        db.endpoint("w1", "o1", receiver.on("/", Receiver.status(500), Receiver.status(200)));
        sweep().ok();
        skipAhead();
        addUnsafeTable();

        assertThat(sweep().at("stop", "webhooks/delivered")).isEqualTo("error 1");
        assertThat(cli("status --json").at("lastRun/error")).contains("invoice");
        cli("deliver").ok();
        assertThat(file).content().contains("last_run_failed 1.0", "last_run_refused 1.0");

        cli("deliver --metrics-file " + folder.resolve("new.prom")).ok();
        assertThat(folder.resolve("new.prom")).content().contains("last_run_failed 1.0");
    }

    @Test
    void aSweepWhoseSettingsAreBadPublishesThat() {
        Path file = folder.resolve("gc.prom");
        environment.put("INGEST_GC_METRICS_FILE", file.toString());
        sweep().ok();

        assertThat(sweep("--grace banana").exit()).isEqualTo(2);

        assertThat(file).content().contains("last_run_refused 1.0", Metrics.LAST_SUCCESS);
    }

    @Test
    void aRefusedLoginReportsNoBacklogAndDeliverDoesNotHideIt() {
        Path file = folder.resolve("gc.prom");
        environment.put("INGEST_GC_METRICS_FILE", file.toString());
        sweep().ok();
        String right = environment.put("DATABASE_URL", db.url().replace("s3cr3t", "wrong"));

        assertThat(sweep().at("webhooks/pending", "webhooks/parked")).isEqualTo("null null");
        assertThat(cli("sweep").out()).doesNotContain("pending");
        environment.put("DATABASE_URL", right);
        cli("deliver").ok();

        assertThat(file)
                .content()
                .contains("last_run_failed 1.0", "webhook_backlog")
                .containsOnlyOnce("# TYPE ingest_gc_last_run_failed");
    }

    @Test
    void aRunThatSkippedEveryJobIsNoSuccess() {
        db.job("j1", "n1");
        host("select from ingest_job for key share");

        assertThat(sweep().outcome()).isEqualTo("exit 0, complete: 0 deleted, 1 skipped, 0 failed");
        assertThat(lastSuccess()).isEqualTo("null");
    }

    @Test
    void aSweepThatAFlagNarrowsIsManualAndAnyOtherIsTheSchedule() {
        for (int hour = 0; hour < 4; hour++) {
            sweep("--namespace n1").ok();
            moveClock("1 hour");
        }
        assertThat(lastSuccess()).isEqualTo("null");
        assertThat(sweep("--exclude-namespace typo").exit()).isEqualTo(2);

        store("organization=o1");
        sweep().ok();

        assertThat(lastSuccess()).isNotEqualTo("null");
    }

    @Test
    void aRunUnderAClockThatWasAheadHidesNoLaterFailureAndDelaysNoWebhook() throws IOException {
        Path file = folder.resolve("gc.prom");
        environment.put("INGEST_GC_METRICS_FILE", file.toString());
        db.job("j1", "n1");
        db.endpoint("w1", "o1", receiver.on("/", Receiver.status(500), Receiver.status(200)));
        sweep().ok();
        moveClock("-30 days");
        Files.writeString(file, Files.readString(file).replaceAll("(?m)(?<=timestamp_seconds )[0-9].*$", "9E9"));

        Result failed = sweep("--exclude-namespace typo");
        cli("deliver").ok();

        assertThat(cli("status --json").at("lastRun/runId", "lastSuccessAt")).isEqualTo(failed.at("runId") + " null");
        assertThat(file).content().contains("last_run_failed 1.0").doesNotContain(Metrics.LAST_SUCCESS);
        assertThat(deliveries()).containsExactly("delivered 2");
        moveClock("30 days");
        assertThat(lastSuccess()).isEqualTo("null");
    }

    @Test
    void statusShowsWhatSetARunApartWithoutACredential() {
        sweep("--grace 3h --max-jobs 100000 --pushgateway "
                        + receiver.url("/t0ken").replace("//", "//u:hunter2@"))
                .ok();

        assertThat(cli("status --json").at("lastRun/settings", "lastRun/machine"))
                .contains("\"grace\":\"3h\"", Operator.machine())
                .doesNotContain("max-jobs", "hunter2", "t0ken");
        assertThat(cli("status").out()).contains("grace=3h");
    }

    @Test
    void aSecondFailureIsLoggedToo() {
        db.job("j1", "n1");
        db.endpoint("w1", "o1", receiver.url("/"));
        cli("migrate").ok();
        db.sql("alter table ingest_gc.attempt add constraint second check (false)");

        db.pendingDeliveries("w1", 1);
        addUnsafeTable();

        Result result = sweep();

        assertThat(result.at("error")).contains("invoice");
        assertThat(result.err()).contains("\"second\"");
    }

    @Test
    void aBacklogThatCannotBeCountedHoldsUpNoWebhook() {
        db.job("j1", "n1");
        db.endpoint("w1", "o1", receiver.url("/"));
        db.sql("""
                create function public.refuse(timestamptz) returns timestamptz language plpgsql as $$ begin raise
                    query_canceled; end $$;
                create aggregate public.min(timestamptz) (sfunc = timestamptz_smaller, finalfunc = public.refuse,
                    stype = timestamptz)""");
        cli("migrate").ok();
        db.sql("alter database " + db.name + " set search_path = public, pg_catalog");

        assertThat(sweep().ok().at("webhooks/delivered", "webhooks/pending")).isEqualTo("1 null");
        db.job("j2", "n1");
        environment.put("INGEST_GC_SCHEDULE", "* * * * * ?");
        start("serve --listen 127.0.0.1:0");
        until(() -> receiver.requests().size() == 2);
    }

    @Test
    void aDeadHoldersLeaseIsTakenAfterOneLifeWhateverItsExpiry() {
        db.job("j1", "n1");
        cli("migrate").ok();
        db.sql("update ingest_gc.lease set holder = gen_random_uuid(), expires_at = now() + interval '8 hours'");
        Running sweep = start("sweep --json");
        until(() -> log().contains("another run holds the lease"));

        assertThat(sweep.after(Duration.ofSeconds(10)).outcome())
                .isEqualTo("exit 0, complete: 1 deleted, 0 skipped, 0 failed");
    }

    @Test
    void aQuestionGivesUpOnADeadDatabaseLongBeforeARunWould() {
        environment.put("DATABASE_URL", db.url(Programs.freePort()));
        Running status = start("status");
        until(() -> log().contains("trying again"));

        assertThat(status.after(Duration.ofSeconds(3)).err()).contains("the recovery budget of 3s");
    }

    @Test
    void aSilentServerGetsNoLoginAfterTheBudgetAndASignalEndsALongOne() {
        proxy().silent(true);
        String silent = environment.get("DATABASE_URL");
        environment.put("DATABASE_URL", silent + "?connect_timeout=1");
        assertThat(sweep("--recovery-budget 500ms").err())
                .contains("the recovery budget")
                .doesNotContain("trying again");

        environment.put("DATABASE_URL", silent + "?connect_timeout=3600");
        List<Running> commands = Stream.of("sweep --json", "deliver --json", "restore j1 --json")
                .map(this::start)
                .toList();
        commands.forEach(command -> command.signal().cancel());
        assertThat(commands)
                .allSatisfy(command -> assertThat(command.result().at("error")).startsWith("stopped while waiting"));
    }

    @ParameterizedTest
    @ValueSource(strings = {"grace: banana", "grease: 1h", "grace: [1h]", "webhooks: agentset"})
    void aBadSettingIsLoggedAndPublishedAsTheRestOfTheFileSays(String bad) throws IOException {
        Path metrics = folder.resolve("gc.prom");
        Path config =
                Files.writeString(folder.resolve("gc.yaml"), bad + "\nlog-format: json\nmetrics-file: " + metrics);

        Result result = cli("sweep --config " + config);

        assertThat(result.exit()).isEqualTo(2);
        assertThat(result.err()).startsWith("{\"time\":");
        assertThat(metrics).content().contains("ingest_gc_last_run_refused 1");
    }

    @Test
    void aLaterRunOfAnotherProcessReplacesOurOwnAsTheLastRun() {
        Metrics metrics = new Metrics();
        sweep().ok();
        metrics.add(RunReport.of(new Failure(Failure.UNSUITABLE, "refused, and not stored"), false));
        Pool pool = database().pool();
        metrics.read(pool);
        assertThat(metrics.text(DeliveryCounts.NOTHING, true)).contains("last_run_refused 1");

        sweep().ok();
        metrics.read(pool);

        assertThat(metrics.text(DeliveryCounts.NOTHING, true)).contains("last_run_refused 0");
    }
}
