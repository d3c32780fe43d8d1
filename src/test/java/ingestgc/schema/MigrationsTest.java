package ingestgc.schema;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.Scenario.Running;
import ingestgc.fixture.HostDb;
import ingestgc.fixture.Programs;
import ingestgc.fixture.Receiver;
import ingestgc.fixture.Result;
import java.util.List;
import okio.ByteString;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("unmigrated")
class MigrationsTest extends Scenario {
    @Test
    void aReleasedMigrationNeverChanges() {
        assertThat(Migrations.FILES.stream()
                        .map(file -> ByteString.encodeString(Migrations.read(file), UTF_8)
                                .sha256()
                                .hex()
                                .substring(0, 16)))
                .containsExactly(
                        "27f58b7845675a70",
                        "1b19ca1ffa842450",
                        "3756949eeb9de4c9",
                        "80edb061645df6b6",
                        "e05bd84648483956",
                        "dc83b7273edec7e8",
                        "0fd0256a87c726ce",
                        "438c0305af8d6f55",
                        "3085e710be3b23d4",
                        "df9bafd3aebaa548",
                        "6c5c1dfc09661a29",
                        "d73c0f138ae3694b",
                        "e3ca42f5157549d0");
    }

    @Test
    void nothingOfOursIsInTheHostsSchemaOrPointsAtIt() {
        String hostObjects = "pg_class where relnamespace = 'public'::regnamespace";
        long before = db.count(hostObjects);

        assertThat(cli("migrate --json").at("version", "applied"))
                .isEqualTo(Migrations.LATEST + " " + Migrations.LATEST);

        assertThat(cli("migrate --json").at("version", "applied")).isEqualTo(Migrations.LATEST + " 0");
        assertThat(db.count(hostObjects)).isEqualTo(before);
        assertThat(db.count("pg_constraint where contype = 'f' and connamespace = 'ingest_gc'::regnamespace"))
                .isZero();
    }

    @Test
    void twoFirstRunsAtOnceMigrateOnce() {
        db.jobs("j", 10, "n1");
        HostDb gate = host("select pg_advisory_xact_lock(x'696e676573746763'::bigint)");
        List<Running> runs = List.of(start("sweep --json"), start("sweep --json"));
        until(() -> db.count("pg_locks where locktype = 'advisory' and not granted") == 2);

        gate.sql("commit");

        assertThat(runs.stream()
                        .mapToLong(run -> run.result().ok().number("deleted"))
                        .sum())
                .isEqualTo(10);
        assertThat(db.count("ingest_gc.migration")).isEqualTo(Migrations.LATEST);
        assertSurvivors();
    }

    @Test
    void anOlderSchemaIsUpgradedWithWhatItHolds() {
        db.sql("create schema ingest_gc;" + Migrations.read(Migrations.FILES.get(0))
                + "insert into ingest_gc.migration values (1);"
                + "insert into ingest_gc.batch (id, run_id, outcome, namespace_id, job_ids)"
                + " values (gen_random_uuid(), gen_random_uuid(), 'committed', 'n1', '{j0}')");
        assertThat(cli("status").err()).contains("ingest-gc migrate");

        sweep().ok();

        assertThat(cli("explain j0 --json").at("verdict")).isEqualTo("collected");
    }

    @Test
    void aJarOlderThanTheSchemaRefusesToRun() {
        cli("migrate").ok();
        db.job("j1", "n1");
        db.sql("insert into ingest_gc.migration values (99)");

        for (String command : List.of(
                "sweep",
                "sweep --dry-run",
                "serve --listen 127.0.0.1:0",
                "deliver",
                "status",
                "migrate",
                "retry --all",
                "reconcile --fix",
                "doctor")) {
            Result result = cli(command);
            assertThat(result.exit()).as(command).isEqualTo(3);
            assertThat(result.err() + result.out()).contains("version 99");
        }
        assertSurvivors("j1");
    }

    @Test
    void beforeTheFirstRunThereIsNothingToShowOrSend() {
        assertThat(cli("status --json").ok().at("lastRun", "webhooks/pending", "parked"))
                .isEqualTo("null 0 []");
        assertThat(cli("deliver --json").ok().at("webhooks/delivered")).isEqualTo("0");
        assertThat(cli("forget --all --json").ok().at("forgotten")).isEqualTo("0");
        assertThat(db.count("pg_namespace where nspname = 'ingest_gc'")).isZero();
    }

    /** Builds the schema of format 2 as its own role, and loads what that release wrote. */
    private void formatTwo() {
        String role = scheduledRole("src/test/resources/format-2-role.sql");
        grantRuleColumns(role);
        db.sql("set role " + role + ";" + Migrations.read("001-runs.sql") + Migrations.read("002-webhooks.sql")
                + "delete from ingest_gc.lease; reset role;" + Programs.resource("format-2-data.sql"));
        List.of("200", "410", "500").forEach(status -> db.endpoint("w" + status, "o1", receiver.url("/" + status)));
    }

    @Test
    void whatFormatTwoStoredSurvivesAndItsRoleStillSweeps() {
        formatTwo();
        db.job("a", "n1");
        db.job("m3", "n1");
        List<String> bodies = db.sql("select body from ingest_gc.event");
        assertThat(cli("explain m1").exit()).isEqualTo(3);

        assertThat(cli("migrate --json").number("applied")).isEqualTo(Migrations.LATEST - 2);

        assertThat(deliveries())
                .containsExactly(
                        "delivered 1",
                        "delivered 1",
                        "parked 1 HTTP 410",
                        "parked 1 HTTP 410",
                        "pending 1 HTTP 500",
                        "pending 1 HTTP 500");
        assertThat(cli("status --json --organization o1").at("runs/1/deleted", "runs/1/settings", "webhooks"))
                .isEqualTo("1 null {\"pending\":2,\"parked\":2}");
        assertThat(cli("history --json")
                        .at("jobs/1/id", "jobs/1/organization", "jobs/1/status", "jobs/1/restorableUntil"))
                .isEqualTo("m2 o1 null null");
        assertThat(cli("explain m1 --json --max-missing-documents 100%").at("verdict"))
                .isEqualTo("collected");
        skipAhead();
        allowLoopback();
        cli("retry --all").ok();
        cli("replay --endpoint w200 --since 2020-01-01").ok();
        cli("deliver").ok();
        assertThat(receiver.requests())
                .hasSize(6)
                .allMatch(request -> request.attempt() == 2 && bodies.contains(request.body()));

        assertThat(sweep().exit()).isEqualTo(3);
        assertThat(cli("doctor").out()).contains("to keep copies", "grant select on public.\"ingest_job\"");
        turnOffTheGuardsThatFormatTwoLacked();
        assertThat(sweep("--max-jobs 1").ok().at("undo", "deleted", "webhooks/delivered"))
                .isEqualTo("false 1 3");
        assertSurvivors("a");
    }

    @Test
    void aLongHistoryOfFormatTwoIsKeptFromRunsThatAreGivenNone() {
        formatTwo();
        db.sql("update ingest_gc.batch set at = at - interval '200 days'");
        turnOffTheGuardsThatFormatTwoLacked();

        sweep().ok();

        assertThat(db.sql("select kept_until from ingest_gc.collected_job")).containsExactly("infinity", "infinity");
    }

    @Test
    void anAdministratorsUpgradeLeavesTheNewTablesToTheScheduledRole() {
        formatTwo();
        String scheduled = environment.put("DATABASE_URL", db.url());
        cli("migrate").ok();
        environment.put("DATABASE_URL", scheduled);
        turnOffTheGuardsThatFormatTwoLacked();

        sweep().ok();
    }

    @Test
    void aMigrationHasMoreTimeThanOtherStatements() {
        db.sql("""
                create function check_limit() returns event_trigger language plpgsql as $$ begin
                    assert current_setting('statement_timeout') = '1d'; end $$;
                create event trigger check_limit on ddl_command_start execute function check_limit()""");

        sweep().ok();
    }

    private void turnOffTheGuardsThatFormatTwoLacked() {
        store("undo-window=0 max-missing-documents=100%");
    }

    /** Loads what that release wrote, as if it had written it in this database. */
    private void formatThree() {
        db.sql("create schema ingest_gc;"
                + Migrations.FILES.stream().limit(3).map(Migrations::read).collect(joining())
                + "delete from ingest_gc.lease;" + Programs.resource("format-3-data.sql") + """
            update ingest_gc.home set cluster = null, database = (select oid from pg_database
                where datname = current_database());
            update ingest_gc.hold set until = now() + interval '1 day' where until is not null;
            update ingest_gc.collected set relation = 'ingest_job'::regclass""");
        db.endpoint("w1", "o1", receiver.url("/"));
        db.job("m3", "n1");
    }

    @Test
    void whatFormatThreeStoredSurvivesWithItsGrants() {
        formatThree();
        db.sql("insert into ingest_gc.event (id, job_id, body) values ('orphan', 'm0', 'private')");
        String reader = role("grant select on all tables in schema public, ingest_gc to ROLE;"
                + " grant usage on schema ingest_gc to ROLE");
        assertThat(sweep("--dry-run").ok().number("eligible"))
                .as("the holds count before the upgrade too")
                .isZero();
        environment.put("DATABASE_URL", db.url());

        assertThat(cli("migrate --json").ok().at("applied")).isEqualTo(Integer.toString(Migrations.LATEST - 3));

        environment.put("DATABASE_URL", db.url(reader));
        assertThat(cli("status --json")
                        .at(
                                "paused/reason",
                                "holds/0/reason",
                                "holds/1/id",
                                "holds/1/reason",
                                "runs/0/deleted",
                                "webhooks/parked"))
                .isEqualTo("migration legal n1 null 2 2");
        environment.put("DATABASE_URL", db.url());
        allowLoopback();
        List.of("resume", "release n1", "restore m1", "retry --all", "sweep")
                .forEach(command -> cli(command).ok());
        assertSurvivors("m1", "m3");
        assertThat(db.sql("select name, config, \"tenantId\" from ingest_job where id = 'm1'"))
                .containsExactly("Handbuch für 1 null t1");
        assertThat(receiver.requests()).map(Receiver.Request::job).containsExactly("m2");
        assertThat(db.count("ingest_gc.event where id = 'orphan'")).isZero();
    }

    @Test
    void aCopyOfFormatThreeIsStillACopyAfterItsUpgrade() {
        formatThree();
        db.sql("update ingest_gc.home set database = 1");

        assertThat(cli("doctor").out()).contains("may be a copy", "Not ready");
        assertThat(cli("migrate").ok().err()).contains("may be a copy");

        assertThat(cli("deliver").exit()).isEqualTo(3);
    }

    @Test
    void theSchemaForReadingIsWhatTheMigrationsBuild() {
        String catalog = """
                select concat_ws(' ', relname, row_number() over (partition by relname order by attnum), attname,
                    attnotnull, attidentity,
                                 format_type(atttypid, atttypmod), attcollation::regcollation,
                                     pg_get_expr(adbin, adrelid))
                from pg_class c join pg_attribute on attrelid = c.oid
                left join pg_attrdef on (adrelid, adnum) = (attrelid, attnum)
                where relnamespace = 'ingest_gc'::regnamespace and relkind = 'r' and attnum > 0 and not attisdropped
                union all select indexdef from pg_indexes where schemaname = 'ingest_gc'
                union all select conname || ' ' || replace(pg_get_constraintdef(oid), ' NOT VALID', '')
                from pg_constraint where connamespace = 'ingest_gc'::regnamespace and contype <> 'n'
                order by 1
                """;
        String script = Migrations.read("schema.sql");
        cli("migrate").ok();
        List<String> migrated = db.sql(catalog);

        db.sql("drop schema ingest_gc cascade;" + script);

        assertThat(db.sql(catalog)).hasSizeGreaterThan(100).containsExactlyElementsOf(migrated);
        assertThat(script).as("a table without a sentence").doesNotContainPattern("[^.]\\ncreate table");
    }
}
