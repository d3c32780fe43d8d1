package ingestgc.inspect;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import ingestgc.Scenario;
import ingestgc.fixture.Receiver;
import ingestgc.fixture.Result;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The questions that support is asked, under the role of {@code sql/reader.sql}. */
class SupportTest extends Scenario {
    private String reader;

    @BeforeEach
    void collectAndBecomeTheReader() {
        db.job("gone", "n1");
        db.job("young", "n1", "COMPLETED", "1 hour");
        db.endpoint("w1", "o1", receiver.on("/", Receiver.status(410)));
        db.sql(read("sql/watch.sql"));
        List.of("sweep", "hold young --min-age 1d")
                .forEach(command -> cli(command).ok());
        String script = read("sql/reader.sql").replace("ingest_gc_reader", "ROLE");
        reader = role(script + script);
    }

    @Test
    void theReaderGetsTheSameAnswersAsAnAdministrator() {
        String url = environment.get("DATABASE_URL");
        for (String command : List.of(
                "status",
                "history",
                "history --summary",
                "explain",
                "explain gone",
                "explain young",
                "explain --external-id x-gone",
                "sweep --dry-run --grace-empty 1h")) {
            List<String> answers = Stream.of(db.url(), url)
                    .map(as -> {
                        environment.put("DATABASE_URL", as);
                        return cli(command + " --json")
                                .ok()
                                .out()
                                .replaceAll("\"(runId|sweepMillis|lastSuccessAgeSeconds)\":[^,]+", "");
                    })
                    .toList();
            assertThat(answers.get(1)).as(command).isEqualTo(answers.get(0));
        }
    }

    @Test
    void itCanWriteNothingAndReadNoContentOrSecret() {
        assertThat(db.sql("""
                select attrelid::regclass || '.' || attname from pg_attribute join pg_class c on c.oid = attrelid
                where relnamespace::regnamespace::text ~ 'public|ingest_gc' and relkind = 'r' and attnum > 0
                    and not attisdropped
                  and (has_column_privilege(?, c.oid, attnum, 'insert, update')
                      or has_table_privilege(?, c.oid, 'delete, truncate')
                       or has_column_privilege(?, c.oid, attnum, 'select')
                           and attname ~ 'payload|config|secret|url|body|fields|source|^name$|error')
                """, reader, reader, reader))
                .containsExactlyInAnyOrder(
                        "organization.name",
                        "ingest_gc.run.error",
                        "ingest_gc.schedule_setting.name",
                        "ingest_gc.rejected.error");
    }

    @Test
    void aMissingPrivilegeIsARefusalAndNeverAnAnswer() {
        db.sql("revoke all on ingest_gc.collected_job from " + reader);

        for (String command :
                List.of("explain gone", "explain evt_x", "explain --external-id x-gone", "history", "status")) {
            Result result = cli(command);
            assertThat(result.exit()).as(command).isEqualTo(3);
            assertThat(result.err()).contains("sql/reader.sql");
        }
        assertThat(cli("explain young").ok().out()).contains("is kept", "cannot read the history");
    }

    @Test
    void anEventIdOrAnExternalIdLeadsToItsJob() {
        String event = receiver.requests().get(0).event();

        assertThat(cli("explain --json " + event).at("id", "webhooks/0/eventId", "webhooks/0/httpStatus"))
                .isEqualTo("gone " + event + " 410");
        assertThat(cli("explain --json evt_unknown").at("verdict")).isEqualTo("unknown");
        assertThat(cli("explain --json --external-id x-young").at("id")).isEqualTo("young");

        db.namespace("n2", "o2").job("twin", "n2");
        db.sql("update ingest_job set \"externalId\" = 'x-gone' where id = 'twin'");
        Result several = cli("explain --external-id x-gone");
        assertThat(several.exit()).isEqualTo(2);
        assertThat(several.err()).contains("gone in namespace n1", "twin in namespace n2");
        assertThat(cli("explain --json --external-id x-gone --organization o2").at("id"))
                .isEqualTo("twin");
    }

    @ParameterizedTest
    @ValueSource(strings = {"role", "watch", "reader"})
    void aScriptThatIsNotRunByTheTablesOwnerNamesTheGrant(String script) {
        db.sql("set role " + reader);

        assertThatThrownBy(() -> db.query(read("sql/" + script + ".sql")))
                .hasMessageContaining("grant postgres to " + reader + ";");
    }
}
