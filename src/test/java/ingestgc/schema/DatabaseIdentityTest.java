package ingestgc.schema;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import ingestgc.Scenario;
import ingestgc.connect.ConnectionSettings;
import ingestgc.connect.DatabaseUrl;
import ingestgc.fixture.HostDb;
import ingestgc.fixture.Postgres;
import ingestgc.fixture.Proxy;
import ingestgc.fixture.Receiver;
import ingestgc.fixture.Result;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A database that is not the one it seems to be. */
@Tag("unmigrated")
class DatabaseIdentityTest extends Scenario {
    private void aPendingWebhook() {
        allowLoopback();
        db.job("j1", "n1");
        db.endpoint("w1", "o1", receiver.on("/", Receiver.status(500), Receiver.status(200)));
        sweep().ok();
        skipAhead();
        db.job("j2", "n1");
    }

    private void moveToAClone() {
        db = db.copy();
        own(db::drop);
        environment.put("DATABASE_URL", db.url());
    }

    @Test
    void aCloneSendsNothingUntilItIsAdopted() {
        aPendingWebhook();
        moveToAClone();

        for (String command : List.of("sweep", "deliver", "serve --listen 127.0.0.1:0", "doctor")) {
            Result result = cli(command);
            assertThat(result.exit()).as(command).isEqualTo(3);
            assertThat(result.out() + result.err()).contains("--webhooks off", "migrate --adopt");
        }
        assertThat(cli("sweep --dry-run").ok().err()).contains("may be a copy");
        assertSurvivors("j2");
        assertThat(sweep("--webhooks off").ok().at("deleted", "webhooks/queued"))
                .isEqualTo("1 0");
        cli("deliver --webhooks off").ok();
        assertThat(receiver.requests()).hasSize(1);

        cli("migrate").ok();
        assertThat(cli("deliver").exit()).isEqualTo(3);
        cli("migrate --adopt").ok();
        assertThat(cli("deliver --json").at("webhooks/delivered")).isEqualTo("1");
    }

    private HostDb promotedStandby(Postgres primary) {
        db.close();
        HostDb standby = own(new HostDb(own(primary.standby()), db.name));
        standby.sql("select pg_promote()");
        return standby;
    }

    @Test
    void aPhysicalSnapshotIsACloneUntilItsAddressIsAdopted() {
        Postgres primary = ownServer("-c fsync=off");
        aPendingWebhook();
        environment.put("DATABASE_URL", promotedStandby(primary).url());

        assertThat(sweep().outcome()).isEqualTo("exit 3, error: 0 deleted, 0 skipped, 0 failed");
        for (String command : List.of(
                "pause",
                "resume",
                "hold o1",
                "release o1",
                "retry --all",
                "migrate",
                "reconcile --fix",
                "sweep --webhooks off --grace 99d")) {
            assertThat(cli(command).ok().err())
                    .as(command)
                    .contains("WARN the database " + db.name + " at 127.0.0.1:", "may be a copy");
        }
        assertThat(receiver.requests()).hasSize(1);

        cli("migrate --adopt").ok();
        assertThat(sweep().ok().at("deleted", "webhooks/delivered")).isEqualTo("1 2");
    }

    @Test
    void aFailoverBehindTheSameAddressNeedsNoStepButAnotherClusterThereIsAClone() {
        Postgres primary = ownServer("-c fsync=off");
        Proxy address = proxy();
        aPendingWebhook();
        HostDb standby = promotedStandby(primary);

        address.lead(standby.server);

        assertThat(sweep().ok().at("deleted", "webhooks/delivered")).isEqualTo("1 2");
        standby.sql("update ingest_gc.home set cluster = '1'");
        assertThat(sweep().exit()).isEqualTo(3);
    }

    @Test
    void aPoolerOnTheSameHostNeedsNoStep() {
        aPendingWebhook();

        proxy();

        assertThat(sweep().ok().err())
                .contains("working on the database " + db.name)
                .doesNotContain("copy");
    }

    /** The addresses are only compared. Nothing connects to them. */
    @ParameterizedTest
    @CsvSource({
        "gc@db.example:5432, other@DB.example.:6432, false",
        "gc@db.example, gc@staging.example, true",
        "gc@ep-one.eu.neon.example, gc@ep-one-pooler.eu.neon.example, false",
        "gc@ep-one.eu.neon.example, gc@ep-two-pooler.eu.neon.example, true",
        "gc.abc@pooler.example:6543, postgres.abc@pooler.example:5432, false",
        "gc.abc@pooler.example:6543, gc.xyz@pooler.example:6543, true",
        "gc@localhost, gc@[::1]:6432, false",
        "'gc@a.example,b.example', gc@b.example, false",
        "gc@a.example, 'gc@b.example,a.example', true"
    })
    void anAddressIsItsHostAndItsProject(String adopted, String used, boolean copy) {
        Function<String, ConnectionSettings> at =
                address -> DatabaseUrl.parse(Map.of("DATABASE_URL", "postgresql://" + address + "/app"));
        cli("migrate").ok();
        DatabaseIdentity.adopt(database(), at.apply(adopted));

        assertThat(DatabaseIdentity.isClone(database(), at.apply(used))).isEqualTo(copy);
    }

    @Test
    void anotherNeonEndpointIsACopyAndAdoptingItKeepsTheFirst() {
        String endpoint = "alter database " + db.name + " set neon.endpoint_id = ";
        db.sql(endpoint + "one");
        sweep().ok();

        db.sql(endpoint + "two");
        assertThat(sweep().exit()).isEqualTo(3);
        cli("migrate --adopt").ok();

        db.sql(endpoint + "one");
        sweep().ok();
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            "Webhook" | 1 hour | delivered 2
            organization | 23 hours | delivered 2
            "Webhook" | 2 days | cancelled 1 the endpoint was deleted
            """)
    void aDeliveryIsOwedAgainIfItsEndpointIsBackWithinADay(String table, String away, String end) {
        aPendingWebhook();
        db.sql("set session_replication_role = replica; create table backup as table " + table + "; delete from "
                + table);
        assertThat(cli("deliver --json").at("webhooks/cancelled")).isEqualTo("1");
        db.sql(
                "update ingest_gc.delivery set finished_at = finished_at - ?::interval; insert into " + table
                        + " table backup",
                away);

        cli("deliver").ok();

        assertThat(deliveries()).containsExactly(end);
    }

    @Test
    void aSchemaOnlyDumpIsNamedAlikeByDoctorAndSweep() {
        cli("migrate").ok();
        db.sql("truncate ingest_gc.migration, ingest_gc.lease, ingest_gc.home");

        for (String command : List.of("sweep", "doctor", "migrate", "status")) {
            Result result = cli(command);
            assertThat(result.exit()).as(command).isEqualTo(3);
            assertThat(result.out() + result.err()).contains("schema-only dump", "drop schema ingest_gc cascade");
        }
        db.sql("drop schema ingest_gc cascade");
        sweep().ok();
    }

    @ParameterizedTest
    @ValueSource(strings = {"all tables", "tables in schema ingest_gc"})
    void underAPublicationOnlyMigrateCreatesTables(String published) {
        assumeTrue(published.startsWith("all") || db.number("show server_version_num") >= 150_000);
        db.job("j1", "n1");
        db.endpoint("w1", "o1", receiver.url("/"));
        db.sql("create schema ingest_gc; create publication everything for " + published);

        for (String command : List.of("sweep", "serve --listen 127.0.0.1:0", "pause", "reconcile --fix", "doctor")) {
            Result result = cli(command);
            assertThat(result.exit()).as(command).isEqualTo(3);
            assertThat(result.out() + result.err()).contains("publication everything", "on each subscriber");
        }
        assertThat(db.count("pg_tables where schemaname = 'ingest_gc'")).isZero();

        cli("migrate").ok();
        assertThat(sweep("--history 1ms").ok().err()).doesNotContain("ERROR");
        cli("restore j1").ok();
    }

    @Test
    void aUrlWithTwoHostsIsSettledAtItsFirstUseAndNotByTheFailover() {
        Postgres primary = ownServer("-c fsync=off");
        cli("migrate").ok();
        db.close();
        Postgres standby = own(primary.standby());
        environment.put(
                "DATABASE_URL",
                db.url().replace(":" + primary.port, ":" + primary.port + ",127.0.0.1:" + standby.port));
        assertThat(sweep().err()).contains("migrate --adopt");
        cli("migrate --adopt").ok();

        primary.down("fast");
        own(new HostDb(standby, db.name)).sql("select pg_promote()");
        sweep().ok();
    }

    @Test
    void aDotInARolesNameIsNoProject() {
        String dotted = "gc." + db.name;
        db.sql("create role \"" + dotted + "\" superuser login password '" + Postgres.PASSWORD + "'");
        environment.put("DATABASE_URL", db.url(dotted));
        cli("migrate").ok();

        environment.put("DATABASE_URL", db.url());
        sweep().ok();
    }
}
