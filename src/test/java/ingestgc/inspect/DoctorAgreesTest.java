package ingestgc.inspect;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import ingestgc.Scenario;
import ingestgc.db.Sql;
import ingestgc.fixture.Result;
import ingestgc.input.PastedText;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * For each unsuitable database and setting, alone and with any other, {@code doctor} and {@code sweep} say the same.
 */
class DoctorAgreesTest extends Scenario {
    /** A fault is SQL, or else a variable. */
    private record Fault(String cause, int exit, String change) {
        @Override
        public String toString() {
            return cause;
        }
    }

    /** In the order in which a run meets them. */
    private static final List<Fault> FAULTS = List.of(
            new Fault("version 99", 3, "insert into ingest_gc.migration values (99)"),
            new Fault("has its tables but not its rows", 3, "delete from ingest_gc.lease"),
            new Fault("INGEST_GC_GRACE gives 1h", 2, "INGEST_GC_GRACE=1h"),
            new Fault("TRIGGER_SECRET_KEY", 2, stored("webhooks", "agentset")),
            new Fault("the table NamespaceWebhook is missing", 3, "drop table \"NamespaceWebhook\""),
            new Fault(
                    "no longer has the value FAILED",
                    3,
                    "alter type \"IngestJobStatus\" rename value 'FAILED' to 'ERROR'"),
            new Fault(
                    "namespace no longer has the value ACTIVE",
                    3,
                    "alter type \"NamespaceStatus\" rename value 'ACTIVE' to 'LIVE'"),
            new Fault("unknown table public.notes", 3, "create table notes (job text references ingest_job)"),
            new Fault("no organization has the id typo", 2, stored("exclude-organization", "typo")),
            new Fault("grace-empty needs the watch", 3, stored("grace-empty", "1d")),
            new Fault("may be a copy", 3, "update ingest_gc.home set database = 1"),
            new Fault("every batch would fail", 3, """
                    create function frozen() returns trigger language plpgsql as 'begin raise ''frozen''; end';
                    create trigger frozen before delete on ingest_job execute function frozen()"""),
            new Fault("documents are missing", 3, "update namespace set \"totalDocuments\" = 5 where id = 'n2'"));

    private static String stored(String name, String value) {
        return "insert into ingest_gc.schedule_setting values ('%s', '%s', now())".formatted(name, value);
    }

    /** Each alone, and each with the next one that has another exit code. */
    static Stream<List<Fault>> faults() {
        return IntStream.range(0, FAULTS.size())
                .boxed()
                .flatMap(i -> Stream.concat(
                        Stream.of(List.of(FAULTS.get(i))),
                        FAULTS.stream()
                                .skip(i)
                                .filter(later -> later.exit() != FAULTS.get(i).exit())
                                .limit(1)
                                .map(later -> List.of(FAULTS.get(i), later))));
    }

    @ParameterizedTest
    @MethodSource("faults")
    void bothGiveTheSameExitCodeAndCause(List<Fault> faults) {
        db.job("j1", "n1");
        db.namespace("n2", "o1").job("j2", "n2");
        for (Fault fault : faults) {
            if (fault.change().startsWith("INGEST_GC_")) {
                environment.put(fault.change().split("=", 2)[0], fault.change().split("=", 2)[1]);
            } else {
                db.sql(fault.change());
            }
        }

        for (Result result : List.of(cli("doctor"), cli("sweep"))) {
            assertThat(result.exit())
                    .as(result.toString())
                    .isEqualTo(faults.get(0).exit());
            assertThat(result.out() + result.err()).contains(faults.get(0).cause());
        }
        assertThat(db.survivors()).contains("j2");
    }

    @Test
    void aStatusThatNoRuleNeedsMayGo() {
        db.job("j1", "n1");
        db.namespace("n2", "o1").job("j2", "n2");
        db.jobs("k", 10, "n1");
        fill("n1");
        db.job("garbage", "n1");
        db.sql("""
                update namespace set "totalDocuments" = 1 where id = 'n2';
                alter type "IngestJobStatus" rename value 'CANCELLING' to 'STOPPING';
                alter type "DocumentStatus" rename value 'DELETING' to 'REMOVING';
                alter type "DocumentStatus" rename value 'CANCELLED' to 'STOPPED'""");

        List.of("doctor", "explain", "sweep", "reconcile --fix --counters documents,pages", "sweep", "restore garbage")
                .forEach(command -> cli(command).ok());

        assertThat(db.survivors()).contains("garbage").doesNotContain("j2");
    }

    @Test
    void anErrorAboutOurOwnStatementIsQuotedAndOneAboutAValueIsNot() {
        db.job("private", "n1");

        assertThatThrownBy(() ->
                        Sql.of("select 1 from ingest_job where status = 'GONE'").run(database()))
                .hasMessageContaining("GONE");
        assertThatThrownBy(() -> Sql.of("select id::int from ingest_job").run(database()))
                .hasMessage("SQLSTATE 22P02");
    }

    @Test
    void explainAnswersForACollectedJobWhileDeletingIsUnsafe() {
        db.job("gone", "n1");
        sweep().ok();
        db.job("j1", "n1");
        db.sql("create table notes (job text references ingest_job)");

        assertThat(cli("explain gone --json").ok().at("verdict")).isEqualTo("collected");
        assertThat(cli("explain j1").exit()).isEqualTo(3);
        assertThat(cli("doctor").out())
                .contains("Use an ingest-gc that knows this table")
                .doesNotContain("run:");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            INGEST_GC_METRICS_FILE | gc.prom   # node exporter
            INGEST_GC_MAX_JOBS     | "500" # for now
            INGEST_GC_CONFIG       | # none
            DATABASE_URL           | postgresql://u:p@127.0.0.1:1/app # hunter2
            PGSSLMODE              | 'disable'# local
            """)
    void aCommentThatAnEnvFileKeptIsNamed(String variable, String value) {
        environment.put(variable, value);

        for (Result result : List.of(cli("doctor"), cli("sweep"))) {
            assertThat(result.exit()).isEqualTo(2);
            assertThat(result.err()).contains(variable + " ends in a comment").doesNotContain("hunter2");
        }
    }

    @Test
    void aHashThatBelongsToTheValueIsNoComment() {
        assertThat(Stream.of("0 0 0 ? * 6#3", "'my #1.prom'").map(text -> PastedText.variable("X", text)))
                .containsExactly("0 0 0 ? * 6#3", "my #1.prom");
    }
}
