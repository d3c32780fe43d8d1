package ingestgc.history;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.output.Terminal;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class HistoryTest extends Scenario {
    private List<String> listed(String flags) {
        return cli(("history --json " + flags).strip()).ok().json().findValuesAsString("id");
    }

    @Test
    void itIsNarrowedByRunPeriodAndOwnerEvenAfterTheOwnerWent() {
        assertThat(listed("")).isEmpty();
        db.namespace("n2", "o2").job("early", "n1", "FAILED", "9 days");
        String first = sweep().at("runId");
        db.sql("update ingest_gc.collected_job set collected_at = '2026-03-01 12:00Z', kept_until = 'infinity'");
        db.job("late", "n2");
        sweep().ok();
        db.sql("delete from organization where id = 'o2'");

        assertThat(cli("history --json --run " + first).at("jobs/0").replaceFirst("(?<=Until\":\")[^\"]+", ""))
                .isEqualTo("""
                {"id":"early","namespace":"n1","organization":"o1","status":"FAILED",\
                "externalId":"x-early","runId":"%s",\
                "collectedAt":"2026-03-01T12:00:00Z","restorableUntil":"","held":false,\
                "restoredAt":null,"told":false}\
                """.formatted(first));
        assertThat(listed("")).containsExactly("early", "late");
        assertThat(listed("--since 1h"))
                .isEqualTo(listed("--organization org_o2"))
                .isEqualTo(listed("--exclude-namespace n1"))
                .containsExactly("late");
        assertThat(listed("--since 2026-03-01 --until 2026-03-01T12:00:01")).containsExactly("early");
        assertThat(listed("--until 2026-03-01T13:00+01:00")).isEmpty();
        assertThat(cli("history").out()).contains("o1 (An organization)", "Jobs collected: 2");
        assertThat(cli("history --namespace typo").exit()).isEqualTo(2);
    }

    @Test
    void everyJobOfManyPagesIsListedOnce() {
        db.sql("delete from organization");
        db.workload(24_000, 300, 500);
        long deleted = sweep().number("deleted");

        assertThat(listed("")).hasSize((int) deleted).doesNotHaveDuplicates();
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            =HYPERLINK("x") | "'=HYPERLINK(""x"")"
            ` +1` | "' +1"
            @SUM(1) | "'@SUM(1)"
            -2 | "'-2"
            00123 | "'00123"
            https://blog.example/@alice?to=b@c | "https://blog.example/@alice?to=b@c"
            https://u:hunter2@h/p | "https://u:hunter2@h/p"
            Müller password=abc | "Müller password=abc"
            a;=1,b | "a;=1,b"
            """)
    void aCustomersTextStaysTextInASpreadsheet(String externalId, String field) {
        db.job("j1", "n1");
        db.sql("update ingest_job set \"externalId\" = ?", externalId);
        sweep().ok();

        assertThat(cli("history --csv").out())
                .hasLineCount(2)
                .contains("\"j1\",\"n1\",\"o1\",\"COMPLETED\"," + field + ",");
    }

    @Test
    void csvHasAByteOrderMarkAndWholeValuesExceptInATerminal() {
        db.jobs("j", 2, "n1");
        db.sql(
                "update ingest_job set \"externalId\" = case id when 'j00001' then ? else ? end",
                "two\nlines\u001b",
                "=1+\n2");
        sweep().ok();

        assertThat(cli("history --csv").out())
                .startsWith("\ufeff\"id\",")
                .contains("\"two\nlines\u001b\"", "\"'=1+\n2\"");
        terminal = Optional.of(new Terminal(80));
        assertThat(cli("history --csv").out()).hasLineCount(3).doesNotContain("\u001b");
    }
}
