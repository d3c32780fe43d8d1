package ingestgc.db;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import ingestgc.Scenario;
import ingestgc.lab.HostDb;
import ingestgc.lab.Postgres;
import ingestgc.lab.Receiver;
import ingestgc.lab.Result;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A database that is not the one it seems to be. */
class CopyTest extends Scenario {
    private void aPendingWebhook() {
        db.job("j1", "n1");
        db.endpoint("w1", "o1", receiver.on("/", Receiver.status(500), Receiver.status(200)));
        sweep().ok();
        skipAhead();
        db.job("j2", "n1");
    }

    private void moveToACopy() {
        db = db.copy();
        own(db::drop);
        environment.put("DATABASE_URL", db.url());
    }

    @Test
    void aCopySendsNothingUntilItIsAdopted() {
        aPendingWebhook();
        moveToACopy();

        for (String command : List.of("sweep", "deliver", "serve --listen 127.0.0.1:0", "doctor")) {
            Result result = cli(command);
            assertThat(result.exit()).as(command).isEqualTo(3);
            assertThat(result.out() + result.err()).contains("webhooks: off", "migrate --adopt");
        }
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

    @Test
    void anotherClusterIsACopyButAPromotedStandbyIsNot() {
        Postgres primary = ownServer("-c fsync=off");
        aPendingWebhook();
        db.close();
        HostDb standby = own(new HostDb(own(primary.standby()), db.name));
        standby.sql("select pg_promote()");
        environment.put("DATABASE_URL", standby.url());

        assertThat(sweep().ok().at("deleted", "webhooks/delivered")).isEqualTo("1 2");
        standby.sql("update ingest_gc.home set cluster = '1'");
        assertThat(sweep().exit()).isEqualTo(3);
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
}
