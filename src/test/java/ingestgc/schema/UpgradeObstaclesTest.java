package ingestgc.schema;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import ingestgc.Scenario;
import ingestgc.fixture.HostDb;
import ingestgc.fixture.Programs;
import ingestgc.fixture.Result;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What stops an upgrade is named before any work, and {@code doctor} names it too. */
@Tag("unmigrated")
class UpgradeObstaclesTest extends Scenario {
    private void formatSix() {
        db.job("j1", "n1");
        db.sql(FormatSixTest.SCHEMA + Programs.resource("format-6-data.sql") + "delete from ingest_gc.hold");
    }

    private void assertRefused(String... words) {
        for (String command : List.of("doctor --webhooks off", "sweep --webhooks off", "pause", "migrate")) {
            Result result = cli(command);
            assertThat(result.exit()).as(result.toString()).isEqualTo(3);
            assertThat(result.out() + result.err()).as(command).contains(words);
        }
        assertSurvivors("j1");
    }

    @ParameterizedTest
    @ValueSource(strings = {"usage", "usage, create"})
    void aRoleThatDoesNotOwnOurSchemaIsToldWhichRoleMustMigrate(String onSchema) {
        role("grant all on all tables in schema public to ROLE");
        formatSix();
        db.sql("grant " + onSchema
                + " on schema ingest_gc to public; grant select, insert, update,"
                + " delete on all tables in schema ingest_gc to public");

        assertRefused("run `ingest-gc migrate` as the role postgres");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            create view report as select jobs from ingest_gc.collected \
            | view report depends on ingest_gc.collected | drop view report
            create materialized view report as select body from ingest_gc.event \
            | materialized view report depends on ingest_gc.event.body | drop materialized view report
            create table mine (copied ingest_gc.owed) | column copied of table mine depends on ingest_gc.owed \
            | drop table mine
            """)
    void whatDependsOnATableThatIsReplacedIsNamed(String object, String named, String remedy) {
        formatSix();
        db.sql(object + "; create view harmless as select id, deleted from ingest_gc.run");

        assertRefused(named, "Drop those objects");

        db.sql(remedy);
        assertThat(cli("doctor --webhooks off").ok().out()).contains("Ready to migrate");
        sweep("--webhooks off").ok();
    }

    @Test
    void aPublicationsColumnListIsNamed() {
        assumeTrue(db.number("show server_version_num") >= 150_000);
        formatSix();
        db.sql("create publication reports for table ingest_gc.run (id, narrowed)");

        Result result = cli("migrate");

        assertThat(result.exit()).isEqualTo(3);
        assertThat(result.err()).contains("publication reports depends on ingest_gc.run.narrowed");
        assertThat(cli("doctor").exit()).isEqualTo(3);
    }

    @Test
    void anOpenTransactionIsNamedAndCostsNoWork() {
        formatSix();
        db.sql("""
                create sequence changes;
                create function count_change() returns event_trigger language plpgsql as
                    'begin perform nextval(''public.changes''); end';
                create event trigger count_change on ddl_command_start execute function count_change()""");
        HostDb reader = host("select from ingest_gc.delivery");

        Result result = cli("migrate --recovery-budget 1ms");

        assertThat(result.exit()).isOne();
        assertThat(result.err())
                .contains(
                        "process " + reader.number("select pg_backend_pid()") + " (role postgres",
                        "ingest_gc.delivery");
        assertThat(db.sql("select is_called from changes")).containsExactly("f");
    }

    /**
     * With a view on every column that is not listed a migration works, and with one on any that is listed it does not.
     */
    @Test
    void theListOfWhatEachMigrationReplacesIsRight() {
        db.sql("create schema ingest_gc");
        for (int version = 1; version <= Migrations.LATEST; version++) {
            String migration = Migrations.read(Migrations.FILES.get(version - 1));
            List<String> replaced = Migrations.REPLACED.getOrDefault(version, List.of());
            for (String name : replaced) {
                String[] parts = (name + ".*").split("\\.", -1);
                String view = "begin; create view probe as select %s from ingest_gc.%s;".formatted(parts[1], parts[0]);
                db.sql(view);
                assertThatThrownBy(() -> db.sql(migration), name)
                        .hasMessageMatching("(?s).*(depend on|used by a view).*");
                db.sql("rollback");
            }
            List<String> views = db.sql("""
                    select format('create view probes.%I as select %s from ingest_gc.%1$I;', table_name,
                        string_agg(column_name, ','))
                    from information_schema.columns
                    where table_schema = 'ingest_gc'
                        and not array[table_name, table_name || '.' || column_name]::text[] && ?::text[]
                    group by table_name""", "{" + String.join(",", replaced) + "}");
            db.sql("begin; create schema probes;" + String.join("", views) + migration
                    + "; drop schema probes cascade; commit");
        }
    }
}
