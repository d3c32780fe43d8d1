package ingestgc.cli;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.fixture.Receiver;
import ingestgc.fixture.Result;
import ingestgc.output.Terminal;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Pattern;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What people see in a terminal, and what they paste into one. */
class TerminalTest extends Scenario {
    private static final String ID = "cm4x7k2p90001abcd8efgh3ij";

    @BeforeEach
    void collect() {
        db.job(ID, "n1");
        db.namespace("n2", "o2").job("j2", "n2");
        db.sql("update organization set name = '株式会社東京' where id = 'o1'");
        db.endpoint("w1", "o1", receiver.on("/", Receiver.status(302)));
    }

    private static int columns(String line) {
        return line.replaceAll("\\p{IsHan}", "..").length();
    }

    @ParameterizedTest
    @ValueSource(ints = {80, 120})
    void everyLineFitsAndIdsStayWhole(int width) {
        String run = sweep().at("runId");
        cli("hold o1 --reason", "a long reason ".repeat(12)).ok();
        terminal = Optional.of(new Terminal(width));

        Map.of("status", run, "history", ID, "history --summary", "o1", "explain " + ID, run)
                .forEach((command, id) -> assertThat(cli(command).ok().out())
                        .contains(id)
                        .satisfies(text -> assertThat(text.lines()).allMatch(line -> columns(line) <= width)));
    }

    @Test
    void eachCommandsHelpFitsAndHasExamplesOfItsOwn() {
        terminal = Optional.of(new Terminal(80));
        environment.clear();
        String help = cli("--help").out();
        List<String> commands = Pattern.compile("(?m)^  ([a-z]+)  +[A-Z]")
                .matcher(help)
                .results()
                .map(match -> match.group(1))
                .toList();

        assertThat(commands).contains("hold", "erase", "completion");
        for (String command : commands) {
            String own = cli(command + " --help").ok().out();
            assertThat((help + own).lines()).allMatch(line -> line.length() <= 80);
            assertThat(own.split("Examples:\n", -1)[1].lines())
                    .as(command)
                    .isNotEmpty()
                    .allMatch(line -> line.contains("ingest-gc " + command));
        }
    }

    @Test
    void wideCharactersAreAlignedInATerminalAndAPipeGetsWholeRows() {
        String piped = cli("sweep --dry-run").out();
        terminal = Optional.of(new Terminal(120));

        List<String> rows = cli("sweep --dry-run").out().lines().limit(3).toList();

        assertThat(rows).map(TerminalTest::columns).containsOnly(rows.get(0).length());
        assertThat(piped.lines().limit(3)).map(String::length).containsOnly(piped.indexOf('\n'));
    }

    @ParameterizedTest
    @ValueSource(strings = {"\u00a0%s\u00a0,%s", "\u200b%s,%s\u200b", "\ufeff%s\r\n%s\r\n", "%s,\n\n  %s"})
    void pastedIdsMeanTheSameAsCleanOnes(String form) {
        assertThat(cli("sweep --json --organization", form.formatted("o1", "org_o2"))
                        .at("deleted"))
                .isEqualTo("2");
        assertThat(cli("restore --json", form.formatted(ID, "job_j2")).at("restored"))
                .isEqualTo("2");
        assertThat(cli("hold --json", form.formatted(ID, "j2")).json().get("holds"))
                .hasSize(2);
        assertThat(cli("explain --json", "\ufeffj\u200b2\u00a0\n").at("id")).isEqualTo("j2");
        assertThat(cli("restore --since 1h", "\u200b").exit()).isEqualTo(2);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "2026-01-02 03:04:05 UTC",
                "2026-01-02 03:04:05 +0000",
                "20260102T030405Z",
                "2026-01-02T04:04:05,123456789+01:00",
                "2026-01-02 04:04:05.5+01",
                "2026-01-02 03:04:05 +0000 UTC",
                "2026-01-02\u00a003:04:05z"
            })
    void aTimeIsReadAsItWasPrintedAndRepeatedInUtc(String time) {
        assertThat(cli("history --since", time).ok().out()).contains("Since: 2026-01-02T03:04:05Z");
    }

    @ParameterizedTest
    @ValueSource(strings = {"history", "restore", "replay --endpoint w1"})
    void aSinceInTheFutureIsRefused(String command) {
        sweep().ok();

        Result result = cli(command + " --since 2999-01-01");

        assertThat(result.exit()).isEqualTo(2);
        assertThat(result.err()).contains("in the future");
    }
}
