package ingestgc.schema;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.Scenario.Running;
import ingestgc.fixture.Postgres;
import ingestgc.fixture.Programs;
import ingestgc.fixture.Proxy;
import ingestgc.fixture.Receiver;
import ingestgc.fixture.Result;
import ingestgc.fixture.Statement;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Upgrades what release 3.1.0 really wrote. The head of the data file tells its story. */
@Tag("unmigrated")
class FormatSixTest extends Scenario {
    static final String SCHEMA = "create schema ingest_gc;"
            + Migrations.FILES.stream().limit(6).map(Migrations::read).collect(joining())
            + "delete from ingest_gc.lease;";

    /**
     * Makes it look as if it had been written in this database, a minute ago, by a role whose name ends in ".admin".
     */
    @BeforeEach
    void load() {
        db.sql(SCHEMA + Programs.resource("format-6-data.sql") + """
                alter table ingest_job add zone text, add legacy text;
                alter table ingest_job drop legacy;
                update ingest_gc.collected set relation = 'ingest_job'::regclass;
                update ingest_gc.home set cluster = null, database = (select oid from pg_database
                    where datname = current_database()),
                                          addresses = array['server localhost:' || current_setting('port') || ' admin'];
                create role "%s.admin";""".formatted(db.name));
        moveClock(db.sql("select (max(finished_at) - now() + interval '1 minute')::text from ingest_gc.run")
                .get(0));
        db.namespace("n2", "o2").job("m2", "n1");
        db.job("m3", "n1");
        db.endpoint("w1", "o1", receiver.url("/"));
        db.sql("analyze");
    }

    @Test
    void theHistoryTheHoldsAndTheAuditTrailAreWhole() {
        cli("migrate").ok();

        assertThat(cli("history --json")
                        .json()
                        .get("jobs")
                        .valueStream()
                        .map(job -> String.join(
                                " ",
                                job.get("id").asString(),
                                job.get("organization").asString(),
                                job.get("status").asString(),
                                job.get("externalId").asString("erased"),
                                job.get("restorableUntil").isNull() ? "-" : "copy",
                                job.get("restoredAt").isNull() ? "-" : "restored")))
                .containsExactlyInAnyOrder(
                        "m1 o1 COMPLETED private-x1 copy -",
                        "m2 o1 FAILED private-x2 - restored",
                        "m3 o1 COMPLETED private-x3 copy restored",
                        "m4 o1 COMPLETED erased - -",
                        "m5 o1 COMPLETED private-x5 copy -",
                        "m6 o1 COMPLETED private-x6 copy -",
                        "m7 o1 COMPLETED private-x7 copy -",
                        "m8 o2 COMPLETED private-x8 copy -");
        Result status = cli("status --json").ok();
        assertThat(status.json().get("holds").findValuesAsString("reason"))
                .containsExactly("restored", "restored", "legal", "contract");
        assertThat(status.json().get("actions").findValuesAsString("arguments"))
                .containsExactly(
                        "o2 --min-age 90d --reason contract",
                        "m5 --reason legal --pushgateway ***",
                        "m4",
                        "m2 m3 --hold");
    }

    @Test
    void eachCopyComesBackThroughItsOwnColumns() {
        assertThat(cli("restore m1 m6 --json").ok().number("restored")).isEqualTo(2);

        assertThat(db.sql("select id, name, config is null, zone from ingest_job where id in ('m1', 'm6') order by 1"))
                .containsExactly("m1 private für 1 f eu", "m6 private für 6 t eu");
    }

    @Test
    void theWebhooksThatItOwedAreSentAndTheDatabaseIsStillTheRealOne() {
        allowLoopback();
        cli("retry --all").ok();
        sweep().ok();

        assertThat(receiver.requests()).map(Receiver.Request::job).containsExactlyInAnyOrder("m1", "m5", "m6", "m7");
        assertSurvivors("m2", "m3");
    }

    @Test
    void theUpgradeTakesCustomersContentOutOfThePlannersStatistics() {
        String leaked = "pg_stats s where schemaname = 'ingest_gc' and s::text like '%private%'";
        assertThat(db.count(leaked)).isPositive();

        cli("migrate").ok();
        assertThat(db.count(leaked)).isZero();
        db.sql("analyze");
        assertThat(db.count(leaked)).isZero();
    }

    @Test
    void theReaderKeepsItsAccessAndGainsNoContent() {
        String reader = "reader_" + db.name;
        db.sql(read("sql/reader.sql")
                        .replace("ingest_gc_reader", reader)
                        .replace("'collected_job.fields'", "'copy.fields', 'owed.name', 'owed.error'")
                + "alter role " + reader + " password '" + Postgres.PASSWORD + "'");
        cli("migrate").ok();

        environment.put("DATABASE_URL", db.url(reader));
        List.of("status", "history", "explain m1", "explain --external-id private-x1", "sweep --dry-run")
                .forEach(command -> cli(command).ok());
        assertThat(db.sql("""
                select attrelid::regclass || '.' || attname from pg_attribute join pg_class c on c.oid = attrelid
                where relnamespace = 'ingest_gc'::regnamespace and relkind = 'r' and attnum > 0 and not attisdropped
                  and not has_column_privilege(?, attrelid, attnum, 'select')""", reader))
                .containsExactlyInAnyOrder("ingest_gc.collected_job.fields", "ingest_gc.event.body");
    }

    @Test
    void anUpgradeLocksNothingOfAgentsetsAndACrashInItLosesNothing() {
        String before = ourRows();
        Proxy proxy = proxy();
        Proxy.Hold lastFile = proxy.hold(Statement.NINTH_MIGRATION);
        Running upgrade = start("migrate --recovery-budget 1ms");
        lastFile.await();
        db.sql("begin; lock organization, namespace, ingest_job, document nowait; commit");
        proxy.close();
        lastFile.release();

        assertThat(upgrade.result().exit()).isOne();
        assertThat(ourRows().lines())
                .containsExactlyInAnyOrderElementsOf(before.lines().toList());
    }
}
