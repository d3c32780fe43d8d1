package ingestgc.history;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.output.Terminal;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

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

    @ParameterizedTest
    @ValueSource(strings = {"undo-window=60d", "undo-window=60d history=7d"})
    void aJobStaysToldWhileItsCopyKeepsItListed(String settings) {
        store(settings);
        db.job("j1", "n1");
        db.endpoint("w1", "o1", receiver.url("/"));
        sweep().ok();

        moveClock("31 days");
        sweep().ok();
        assertThat(cli("history --json").at("jobs/0/told")).isEqualTo("true");
        assertThat(cli("explain --json j1").at("webhooks/0/state")).isEqualTo("delivered");

        moveClock("30 days");
        sweep().ok();
        assertThat(listed("")).isEmpty();
        assertThat(db.count("ingest_gc.event") + db.count("ingest_gc.delivery") + db.count("ingest_gc.attempt"))
                .isZero();
    }

    @Test
    void aJobStaysToldWhileALaterDeletionKeepsItListed() {
        db.job("j1", "n1");
        db.endpoint("w1", "o1", receiver.url("/"));
        sweep().ok();
        cli("restore j1").ok();
        moveClock("20 days");
        sweep("--webhooks off --undo-window 0").ok();

        moveClock("11 days");
        sweep().ok();

        assertThat(cli("history --json").json().findValuesAsString("told")).containsExactly("true");
    }

    @Test
    void thePreviewOfAShorterHistoryCountsOnlyTheWebhooksOfJobsThatWouldBeDropped() {
        db.endpoint("w1", "o1", receiver.url("/"));
        db.job("with-copy", "n1");
        sweep("--undo-window 60d").ok();
        db.jobs("without", 2, "n1");
        sweep("--undo-window 0").ok();
        moveClock("10 days");

        assertThat(cli("settings set --json history=7d").at("newlyExpired/webhooks"))
                .isEqualTo("2");
        store("history=7d");
        sweep().ok();

        assertThat(db.sql("select job_id from ingest_gc.event")).containsExactly("with-copy");
    }
}
