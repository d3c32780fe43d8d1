package ingestgc.run;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.fixture.Receiver;
import ingestgc.fixture.Result;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** How the commands obey the stored settings. They protect two jobs, and a webhook is pending. */
class StoredSettingsTest extends Scenario {
    private static final String STORED = "{exclude-organization:o2,grace:30d,webhook-allow:127.0.0.1/32}";

    @BeforeEach
    void aScheduleThatProtectsJobsAndHasAPendingWebhook() {
        db.namespace("n2", "o2").namespace("n3", "o3").job("excluded", "n2", "COMPLETED", "90 days");
        db.job("young", "n1", "COMPLETED", "10 days");
        db.job("old", "n1", "COMPLETED", "90 days");
        db.endpoint("w1", "o1", receiver.on("/", Receiver.status(500), Receiver.status(200)));
        store("grace=30d exclude-organization=o2");
        sweep().ok();
        skipAhead();
    }

    private String stored() {
        return cli("status --json").ok().at("scheduleSettings").replace("\"", "");
    }

    private void give(String variable) {
        environment.put("INGEST_GC_" + variable.split("=", -1)[0], variable.split("=", -1)[1]);
    }

    @Test
    void aShellThatHasOnlyTheUrlUsesThem() {
        assertThat(cli("deliver --json").ok().at("webhooks/delivered")).isEqualTo("1");
        assertThat(sweep().ok().at("deleted", "limitedTo")).isEqualTo("0 all but organization o2");
        sweep("--config config/ingest-gc.yaml").ok();

        assertSurvivors("excluded", "young");
        assertThat(cli("status").out()).contains("Stored settings: exclude-organization: o2; grace: 30d;");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "GRACE=720h", "GRACE=P30D", "EXCLUDE_ORGANIZATION=org_o2, o2",
                        "WEBHOOK_ALLOW=127.0.0.1/32,127.0.0.1/32",
                "WEBHOOK_ALLOW=127.0.0.1", "UNDO_WINDOW=168h", "WEBHOOKS=TRUE", "MAX_MISSING_DOCUMENTS=20.0 %"
            })
    void aVariableThatMeansTheSameIsAccepted(String variable) {
        give(variable);

        assertThat(sweep().ok().at("deleted", "webhooks/delivered")).isEqualTo("0 1");
        assertThat(stored()).isEqualTo(STORED);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            GRACE=24h                  | grace is 30d, but INGEST_GC_GRACE gives 24h
            GRACE=90d                  | settings set grace=90d
            GRACE_FAILED=1d            | grace-failed is none (the default)
            EXCLUDE_ORGANIZATION=o3    | settings set exclude-organization=o3
            EXCLUDE_ORGANIZATION=o2 o3 | exclude-organization=o3`, and then remove INGEST_GC_EXCLUDE_ORGANIZATION
            ORGANIZATION=o1            | settings set organization=o1
            UNDO_WINDOW=0              | undo-window is 7d (the default), but INGEST_GC_UNDO_WINDOW gives 0
            HISTORY=1ms                | remove INGEST_GC_HISTORY
            MAX_RATE=100               | settings set max-rate=100
            WEBHOOKS=off               | of production, run `ingest-gc settings set webhooks=off` and keep INGEST_GC
            WEBHOOKS=false             | On production, remove INGEST_GC_WEBHOOKS, because storing off would lose
            """)
    void aVariableThatDiffersIsRefusedAndRecordedAndLeavesTheScheduleAlone(String variable, String message) {
        Map<String, String> bare = Map.copyOf(environment);
        db.job("garbage", "n1", "COMPLETED", "90 days");
        give(variable);

        for (String command : List.of("sweep", "serve --listen 127.0.0.1:0", "deliver", "doctor")) {
            Result result = cli(command);
            assertThat(result.exit()).as(command).isEqualTo(2);
            assertThat(result.out() + result.err()).contains(message);
        }

        assertSurvivors("excluded", "garbage", "young");
        assertThat(deliveries()).containsExactly("pending 1 HTTP 500");
        assertThat(db.count("ingest_gc.collected_job")).isOne();
        environment.keySet().retainAll(bare.keySet());
        assertThat(cli("status --json").at("needsAttention", "lastRun/error"))
                .contains("the last run was refused", message);
        assertThat(stored()).isEqualTo(STORED);
        assertThat(sweep().ok().number("deleted")).isOne();
    }

    @Test
    void aFileThatDiffersIsRefusedByItsLine(@TempDir Path folder) throws IOException {
        Path file = Files.writeString(folder.resolve("gc.yaml"), "max-jobs: 5\ngrace: 24h");

        Result result = sweep("--config " + file);

        assertThat(result.exit()).isEqualTo(2);
        assertThat(result.at("error")).contains(file + ", line 2 gives 24h");
        assertSurvivors("excluded", "young");
    }

    @Test
    void aSweepThatIsRefusedForAnotherReasonTooSendsNothing() {
        db.sql("create table notes (job text references ingest_job)");
        give("WEBHOOK_ALLOW=127.0.0.0/8");

        assertThat(sweep().exit()).isEqualTo(2);
        assertThat(deliveries()).containsExactly("pending 1 HTTP 500");
    }

    @Test
    void aCommandThatOnlyReadsUsesThemAndSaysSo() {
        assertThat(cli("explain young --json").at("reasons", "scheduleSettings/grace"))
                .isEqualTo("[\"grace\"] 30d");
        assertThat(cli("explain excluded --json --exclude-namespace n1").at("reasons"))
                .isEqualTo("[\"excluded\"]");
        assertThat(cli("sweep --dry-run").ok().out()).contains("Stored settings", "would delete 0 jobs");
        assertThat(cli("doctor").ok().out()).contains("Stored settings", "would delete 0 jobs");
    }

    @Test
    void aDryRunAndExplainUseAVariableThatDiffersAndSayThatARealRunWouldNot() {
        give("GRACE=1d");
        give("EXCLUDE_ORGANIZATION=o3");

        assertThat(cli("sweep --dry-run").ok().out()).contains("would delete 2 jobs", "A real run would refuse");
        assertThat(cli("explain young --json").ok().at("verdict", "realRunRefusal"))
                .startsWith("collectable the stored grace is 30d");
    }

    @Test
    void aFlagIsForOneRunWhichIsAuditedAndItsExclusionAddsToTheStoredOne() {
        db.job("spared", "n3");

        Result run = sweep("--grace 24h --override --exclude-organization o3").ok();

        assertSurvivors("excluded", "spared");
        assertThat(stored()).isEqualTo(STORED);
        sweep("--max-jobs 1").ok();
        assertThat(cli("status --json").at("actions/0/arguments", "actions/0/result"))
                .startsWith("--json --grace 24h --override --exclude-organization o3 Run " + run.at("runId")
                        + " deleted 1 job");
    }

    @Test
    void theFlagsOfServeCountAsVariables() {
        Result result = cli("serve --listen 127.0.0.1:0 --grace 90d");

        assertThat(result.exit()).isEqualTo(2);
        assertThat(result.err()).contains("--grace gives 90d");
    }

    @Test
    void restoreNamesTheTimeAtWhichTheScheduleCollectsTheJobAgain() {
        sweep("--grace 90d").ok();
        give("GRACE=90d");

        assertThat(Instant.parse(cli("restore old --json").ok().at("collectableAt")))
                .isBetween(
                        Instant.now().plus(Duration.ofDays(29)), Instant.now().plus(Duration.ofDays(31)));
    }

    @Test
    void onlyAStoredHistoryOrAFlagShortensTheRetentionOfExistingRecords() {
        store("history=365d grace=1d");
        sweep().ok();
        moveClock("100 days");
        cli("settings unset history --yes").ok();
        give("HISTORY=30d");

        sweep().ok();
        assertThat(db.sql("select job_id from ingest_gc.collected_job")).containsExactly("young");

        store("history=30d");
        sweep().ok();
        assertThat(db.count("ingest_gc.collected_job")).isZero();
    }

    @ParameterizedTest
    @ValueSource(strings = {"exclude-organization=o1", "organization=o3", "namespace=n3"})
    void theStoredListsHideNothingFromCommandsThatDoNotCollect(String list) {
        db.sql("update ingest_gc.delivery set state = 'parked'; update organization"
                + " set \"totalIngestJobs\" = 9 where id = 'o1'");
        store(list);
        give("EXCLUDE_ORGANIZATION=o1");

        assertThat(cli("reconcile --fix --json --exclude-organization o1").ok().number("fixed"))
                .isZero();
        assertThat(cli("reconcile --fix --json").ok().number("fixed")).isOne();
        assertThat(cli("forget --all --json --exclude-organization o1").ok().number("forgotten"))
                .isZero();
        assertThat(cli("forget --endpoint w1 --json --dry-run").ok().number("forgotten"))
                .isOne();
        assertThat(cli("history --json").ok().at("jobs/0/id")).isEqualTo("old");
        assertThat(cli("retry --all --json").ok().number("retried")).isOne();
        environment.remove("INGEST_GC_EXCLUDE_ORGANIZATION");
        assertThat(cli("deliver --json").ok().number("webhooks/delivered")).isOne();
        cli("restore old").ok();
    }

    @Test
    void aVariableNarrowsForgetAsItDoesRetry() {
        db.sql("update ingest_gc.delivery set state = 'parked'");
        store("organization=o3");

        give("ORGANIZATION=o2");
        assertThat(cli("forget --all --json").ok().number("forgotten")).isZero();
        give("ORGANIZATION=o1");
        assertThat(cli("forget --all --json").ok().number("forgotten")).isOne();
    }

    @Test
    void aRoleThatCannotReadThemIsRefusedUntilItHasTheGrantInTheMessage() {
        role("grant select on all tables in schema public to ROLE; grant usage on schema ingest_gc to ROLE;"
                + "grant select on ingest_gc.hold to ROLE");

        Result refused = sweep("--dry-run");
        assertThat(refused.exit()).isEqualTo(3);
        db.sql(refused.at("error").replaceFirst(".*run: ", ""));

        assertThat(sweep("--dry-run").ok().number("eligible")).isZero();
    }

    @Test
    void aRunWithoutTheKeyThatTheyCallForIsRefusedAndRecorded() {
        store("webhooks=agentset");

        assertThat(sweep().exit()).isEqualTo(2);

        assertThat(cli("status --json").at("lastRun/error")).contains("TRIGGER_SECRET_KEY");
        assertThat(receiver.requests()).hasSize(1);
        sweep("--dry-run").ok();
    }

    @Test
    void aStoredOffIsPointedOut() {
        assertThat(cli("status").out()).doesNotContain("OFF");
        store("webhooks=off");

        assertThat(List.of("status", "migrate --adopt"))
                .allSatisfy(command -> assertThat(cli(command).ok().out()).contains("WEBHOOKS ARE OFF"));
    }
}
