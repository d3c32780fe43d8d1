package ingestgc.settings;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.fixture.Result;
import java.util.List;
import org.junit.jupiter.api.Test;

/** A retention period cannot be written as {@code 6m}, which could mean minutes or months. */
class RetentionPeriodTest extends Scenario {
    @Test
    void everyRetentionPeriodRefusesIt() {
        for (String command : List.of(
                "sweep --grace",
                "sweep --grace-failed",
                "sweep --grace-cancelled",
                "sweep --grace-empty",
                "sweep --history",
                "sweep --undo-window",
                "hold o1 --min-age",
                "hold o1 --for",
                "restore --younger-than")) {
            for (String period : List.of("6m", "6M")) {
                Result result = cli(command, period);
                assertThat(result.exit()).as(command).isEqualTo(2);
                assertThat(result.err()).contains("6min", "180d");
            }
        }
        assertThat(db.count("ingest_gc.hold") + db.count("ingest_gc.run")).isZero();
    }

    @Test
    void otherDurationsAndOtherSpellingsAreAccepted() {
        sweep("--max-duration 30m --recovery-budget 5min --grace 1h30m --history 90min --undo-window 6m30s")
                .ok();
        cli("history --since 30m").ok();
        cli("pause --for 30m").ok();
    }

    @Test
    void theMinimumAgeOfAHoldIsPrintedExactlyAndInAFormThatIsAccepted() {
        db.job("j1", "n1", "COMPLETED", "2 minutes");
        sweep("--grace 1min").ok();

        Result held = cli("hold o1 --json --min-age 360s").ok();

        assertThat(held.at("holds/0/minAge")).isEqualTo("6min");
        cli(held.at("alreadyCollected/0/command").replace("ingest-gc ", "")).ok();
        assertSurvivors("j1");
        assertThat(cli("hold o1 --min-age 1441min").ok().out()).contains("younger than 1d1m");
    }
}
