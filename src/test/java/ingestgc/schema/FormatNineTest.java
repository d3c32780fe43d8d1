package ingestgc.schema;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.fixture.Postgres;
import ingestgc.fixture.Result;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Upgrades the settings that a sweep of release 4.0.0 remembered. */
@Tag("unmigrated")
class FormatNineTest extends Scenario {
    private static final Map<String, String> SCHEDULE = Map.of(
            "INGEST_GC_GRACE",
            "30d",
            "INGEST_GC_EXCLUDE_ORGANIZATION",
            "org_o2",
            "INGEST_GC_WEBHOOK_ALLOW",
            "127.0.0.1/32");

    @BeforeEach
    void load() {
        db.sql("begin; create schema ingest_gc;"
                + Migrations.FILES.stream().limit(9).map(Migrations::read).collect(joining()) + """
                insert into ingest_gc.migration (version) select generate_series(1, 9);
                insert into ingest_gc.home (database, addresses)
                select oid, array['server localhost:' || current_setting('port')] from pg_database
                where datname = current_database();
                insert into ingest_gc.schedule_setting
                values ('grace', '30d'), ('exclude-organization', 'org_o2'), ('webhook-allow', '127.0.0.1/32');
                insert into ingest_gc.listed values ('organization', 'o2');
                commit""");
        db.namespace("n2", "o2").job("excluded", "n2", "COMPLETED", "90 days");
        db.job("young", "n1", "COMPLETED", "10 days");
        db.job("old", "n1", "COMPLETED", "90 days");
    }

    @Test
    void aScheduleWhoseVariablesAgreeGoesOnAndTheFormatIsRaised() {
        environment.putAll(SCHEDULE);

        sweep().ok();

        assertSurvivors("excluded", "young");
        assertThat(db.number("select max(version) from ingest_gc.migration")).isGreaterThan(9);
        environment.put("INGEST_GC_MAX_RATE", "100");
        assertThat(sweep().exit()).isEqualTo(2);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            sweep                                                     | grace=30d
            sweep --organization o1                                   | grace=30d
            sweep --grace 1d --webhooks off --exclude-organization o1 | exclude-organization=org_o2
            serve --listen 127.0.0.1:0                                | exclude-organization=org_o2
            deliver                                                   | webhook-allow=127.0.0.1/32
            doctor                                                    | grace=30d
            """)
    void aCommandThatWouldUseOneMustBeGivenIt(String command, String named) {
        Result result = cli(command);

        assertThat(result.exit()).isEqualTo(2);
        assertThat(result.out() + result.err()).contains(named, "settings set", "settings unset");
        assertSurvivors("excluded", "old", "young");
    }

    @Test
    void theyAreInForceBeforeAndAfterTheUpgrade() {
        assertThat(sweep("--dry-run").ok().number("eligible")).isOne();
        cli("migrate").ok();

        assertThat(sweep("--dry-run").ok().at("eligible", "realRunRefusal"))
                .startsWith("1 an earlier release remembered");
        assertThat(cli("deliver --webhook-allow ::1").exit()).isEqualTo(2);
        cli("deliver --webhook-allow ::1 --override").ok();
    }

    @Test
    void eachIsConfirmedByStoringItAgainAndAllByApply() {
        store("grace=30d history=90d");
        assertThat(sweep().at("error")).contains("exclude-organization=org_o2").doesNotContain("grace");

        environment.putAll(SCHEDULE);
        assertThat(cli("settings apply --json").at("newlyCollectable", "stored"))
                .isEqualTo("0 false");
        cli("settings apply --yes").ok();
        environment.keySet().removeAll(SCHEDULE.keySet());

        sweep().ok();
        assertSurvivors("excluded", "young");
    }

    @Test
    void theReaderGoesOnReadingThem() {
        String reader = "reader_" + db.name;
        db.sql(read("sql/reader.sql").replace("ingest_gc_reader", reader) + "alter role " + reader + " password '"
                + Postgres.PASSWORD + "'");
        cli("migrate").ok();
        environment.put("DATABASE_URL", db.url(reader));

        assertThat(cli("settings --json").ok().at("settings/0/value", "settings/0/source"))
                .isEqualTo("30d unconfirmed");
        cli("status").ok();
    }
}
