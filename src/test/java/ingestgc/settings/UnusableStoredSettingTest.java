package ingestgc.settings;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.fixture.Result;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A stored setting that this release does not know, or cannot parse, may be protecting jobs. */
class UnusableStoredSettingTest extends Scenario {
    private void storeBySql(String name, String value) {
        db.sql("insert into ingest_gc.schedule_setting values (?, ?, now())", name, value);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            keep-named       | invoice
            max-jobs         | 5
            grace            | 1y
            webhooks         | ''
            exclude-namespace | n1,,n2
            """)
    void itStopsEveryRunAndNoCommandThatRepairsOrProtects(String name, String value) {
        db.jobs("collected", 2, "n1");
        sweep().ok();
        db.job("j1", "n1");
        db.endpoint("w1", "o1", receiver.url("/"));
        db.pendingDeliveries("w1", 1);
        storeBySql(name, value);

        for (String command :
                List.of("sweep", "sweep --override --grace 1h", "serve --listen 127.0.0.1:0", "deliver", "doctor")) {
            Result result = cli(command);
            assertThat(result.exit()).as(command).isEqualTo(2);
            assertThat(result.out() + result.err()).contains(name, "`ingest-gc settings ");
        }
        assertSurvivors("j1");
        assertThat(receiver.requests()).isEmpty();
        assertThat(cli("status --json").ok().at("needsAttention/0")).contains(name);
        assertThat(cli("settings").ok().out()).containsPattern("Every run is refused: .*" + name);
        assertThat(sweep("--dry-run").ok().at("realRunRefusal")).contains(name);
        List.of(
                        "restore collected00001",
                        "erase collected00002",
                        "hold collected00001",
                        "pause",
                        "resume",
                        "migrate --adopt")
                .forEach(command -> cli(command).ok());

        store("history=90d");
        assertThat(cli("settings --json unset " + name).at("changes/0/name", "newlyCollectable"))
                .isEqualTo(name + " 1");
        cli("settings --yes unset " + name).ok();
        assertThat(sweep().ok().number("deleted")).isOne();
        assertThat(log()).doesNotContain("unexpected error");
    }

    @ParameterizedTest
    @ValueSource(strings = {"set grace=365d exclude-namespace=n1", "apply --grace 365d --exclude-namespace n1"})
    void aBadValueCanBeReplaced(String change) {
        storeBySql("grace", "1y");
        storeBySql("exclude-namespace", "n1,,n2");
        environment.put("INGEST_GC_GRACE", "365d");

        cli("settings --yes " + change).ok();

        assertThat(sweep().ok().at("limitedTo")).isEqualTo("all but namespace n1");
    }

    @Test
    void applyCannotDropAnUnknownName() {
        storeBySql("keep-named", "invoice");

        Result result = cli("settings apply --grace 7d --yes");

        assertThat(result.exit()).isEqualTo(2);
        assertThat(result.err()).contains("keep-named", "settings unset");
        assertThat(cli("settings --json").at("scheduleSettings/keep-named")).isEqualTo("invoice");
    }
}
