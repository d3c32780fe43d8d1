package ingestgc.run;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.Scenario.Running;
import ingestgc.lab.Receiver;
import ingestgc.lab.Result;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The schedule has run once with its settings, and the commands then come from an operator's empty shell. */
class ScheduleSettingsTest extends Scenario {
    private Map<String, String> schedule;

    @BeforeEach
    void aScheduleThatProtectsJobsAndHasAPendingWebhook() {
        db.namespace("n2", "o2").job("excluded", "n2", "COMPLETED", "90 days");
        db.job("young", "n1", "COMPLETED", "10 days");
        db.job("old", "n1", "COMPLETED", "90 days");
        db.endpoint("w1", "o1", receiver.on("/", Receiver.status(500), Receiver.status(200)));
        schedule = Map.of(
                "INGEST_GC_GRACE",
                "30d",
                "INGEST_GC_EXCLUDE_ORGANIZATION",
                "o2",
                "INGEST_GC_WEBHOOK_ALLOW",
                "127.0.0.1/32",
                "INGEST_GC_UNDO_WINDOW",
                "168h");
        environment.putAll(schedule);
        sweep().ok();
        skipAhead();
        environment.keySet().removeAll(schedule.keySet());
    }

    private String remembered() {
        return cli("status --json").ok().at("scheduleSettings").replace("\"", "");
    }

    @Test
    void statusShowsThoseThatDifferFromTheirDefaults() {
        assertThat(remembered()).isEqualTo("{exclude-organization:o2,grace:30d,webhook-allow:127.0.0.1/32}");
        assertThat(cli("status").out()).contains("The schedule's settings: exclude-organization: o2; grace: 30d;");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            sweep                                                               | grace: 30d
            sweep --organization o1                                             | grace: 30d
            sweep --grace 1d --webhooks off --exclude-organization o1           | exclude-organization: o2
            serve --listen 127.0.0.1:0                                          | exclude-organization: o2
            deliver                                                             | webhook-allow: 127.0.0.1/32
            """)
    void aCommandThatWouldDeleteOrSendWithoutOneChangesNothing(String command, String named) {
        String before = ourRows();

        Result result = cli(command);

        assertThat(result.exit()).isEqualTo(2);
        assertThat(result.err()).contains(named, "--as-scheduled", "--accept-defaults");
        assertThat(ourRows()).isEqualTo(before);
        assertSurvivors("excluded", "young");
    }

    @Test
    void aSweepThatIsRefusedForAnotherReasonSendsNothingWithoutThemEither() {
        db.sql("create table notes (job text references ingest_job)");

        assertThat(sweep().exit()).isEqualTo(2);
        assertThat(deliveries()).containsExactly("pending 1 HTTP 500");
    }

    @Test
    void aCommandThatOnlyReadsUsesThemAndSaysSo() {
        assertThat(cli("explain young --json").at("reasons", "scheduleSettings/grace"))
                .isEqualTo("[\"grace\"] 30d");
        assertThat(cli("explain excluded --json --exclude-namespace n1").at("reasons"))
                .isEqualTo("[\"excluded\"]");
        assertThat(cli("sweep --dry-run").ok().out()).contains("Using the schedule's settings", "would delete 0 jobs");
        assertThat(cli("doctor").ok().out()).contains("Using the schedule's settings", "would delete 0 jobs");
        assertThat(sweep("--dry-run --accept-defaults").number("eligible")).isEqualTo(2);
        assertThat(remembered()).contains("grace");
    }

    @Test
    void theRunbooksCommandsWorkAsScheduled() {
        cli("retry --all").ok();
        assertThat(cli("deliver --as-scheduled --json").ok().at("webhooks/delivered"))
                .isEqualTo("1");
        assertThat(sweep("--as-scheduled").ok().number("deleted")).isZero();
    }

    @Test
    void aFlagIsForOneRun() {
        String before = remembered();
        assertThat(sweep("--as-scheduled --grace 24h --grace-failed 2d").ok().number("deleted"))
                .isOne();
        sweep("--accept-defaults --namespace n1").ok();

        assertSurvivors("excluded");
        assertThat(remembered()).isEqualTo(before);
    }

    @Test
    void theScheduleChangesOneByGivingAnotherValueAndDropsOneByAcceptingItsDefault() {
        environment.putAll(schedule);
        environment.putAll(Map.of("INGEST_GC_GRACE", "1d", "INGEST_GC_EXCLUDE_ORGANIZATION", "o1,o2"));
        sweep().ok();
        assertThat(remembered()).isEqualTo("{exclude-organization:o1,o2,webhook-allow:127.0.0.1/32}");

        environment.remove("INGEST_GC_EXCLUDE_ORGANIZATION");
        assertThat(sweep("--accept-defaults").ok().number("deleted")).isEqualTo(2);
        assertThat(remembered()).isEqualTo("{webhook-allow:127.0.0.1/32}");
    }

    @Test
    void aMistypedExclusionReplacesNothing() {
        environment.putAll(schedule);
        environment.put("INGEST_GC_EXCLUDE_ORGANIZATION", "o22");

        assertThat(sweep().exit()).isEqualTo(2);
        assertThat(remembered()).contains("exclude-organization:o2,");
    }

    @Test
    void aRoleThatCannotReadThemIsRefusedUntilItHasTheGrantInTheMessage() {
        role(
                "grant select on all tables in schema public to ROLE; grant usage on schema ingest_gc to ROLE; grant select on ingest_gc.hold to ROLE");
        Result refused = sweep("--dry-run");
        assertThat(refused.exit()).isEqualTo(3);

        db.sql(refused.at("error").replaceFirst(".*run: ", ""));
        assertThat(sweep("--dry-run").ok().number("eligible")).isZero();
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            insert into ingest_gc.migration values (99)                           | 3 | use a newer ingest-gc
            insert into ingest_gc.schedule_setting values ('grace-failed', '90d') | 2 | grace-failed: 90d
            """)
    void aRunningServiceEndsAndSaysWhy(String change, int exit, String why) {
        Running service = start("serve --as-scheduled --listen 127.0.0.1:0 --schedule @yearly");
        until(() -> deliveries().equals(List.of("delivered 2")));
        db.sql(change);

        Result result = service.after(Duration.ofSeconds(5));
        assertThat(result.exit()).isEqualTo(exit);
        assertThat(result.err()).contains(why);
    }

    @Test
    void theSampleFileAsItIsDropsNone() {
        Result result = cli("sweep --config config/ingest-gc.yaml");

        assertThat(result.exit()).isEqualTo(2);
        assertThat(result.err()).contains("grace: 30d");
    }
}
